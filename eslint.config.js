import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['**/target', '.tools'] },
  js.configs.recommended,
  { rules: { eqeqeq: ['error', 'smart'], 'one-var': ['error', 'never'] } },
  { files: ['dashboard/web/**', 'edge/proxy/web/**'], languageOptions: { globals: globals.browser } },
  // Some of a test's functions run in the page.
  { files: ['dashboard/tests/**'], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  { files: ['cli/tests/**', 'load-tests/arena/**'], languageOptions: { globals: globals.node } },
  { files: ['deploy/nginx*/**'], languageOptions: { globals: { Buffer: 'readonly', ngx: 'readonly' } } },
];

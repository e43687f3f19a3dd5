// Opens a URL in Playwright's Chromium under Chrome's agent, and prints as JSON what it was given.
// Arguments: the browser's path, the URL, and the browser's flags.

import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';

/** Several times what a person needs to pass. */
const STAY_MS = 8000;

const [executablePath, url, ...args] = process.argv.slice(2);
const version = execFileSync(executablePath, ['--version'], { stdio: ['ignore', 'pipe', 'ignore'] }).toString().match(/\d+/)[0];
const userAgent = `Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/${version}.0.0.0 Safari/537.36`;

const browser = await chromium.launch({ executablePath, args });
const page = await browser.newPage({ userAgent });
const response = await page.goto(url, { waitUntil: 'commit' });
await page.waitForTimeout(STAY_MS);
console.log(JSON.stringify({ status: response.status(), level: response.headers()['whorl-level'] ?? null }));
await browser.close();

// The hub serves the package's module under this name.
export * from 'preact';

# Other hosts of JavaScript. WebKitGTK is Debian's, and Bun is in package.json.
name: sanderling-hosts
channels:
  - conda-forge
  - nodefaults
dependencies:
  - deno
  - firefox

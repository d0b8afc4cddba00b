// The site lies inside the repository, which Next.js would take for its root.
export default { output: 'standalone', outputFileTracingRoot: import.meta.dirname };

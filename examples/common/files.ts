/** One of the page's own files. A failure says which, in words for its user. */
export async function fetchFile(path: string): Promise<Blob> {
  let reason = 'check your connection, and try again';
  try {
    const response = await fetch(path);
    if (response.ok) return await response.blob();
    reason = `the server answered ${response.status}`;
  } catch {
    // A browser's own words for this are "Failed to fetch".
  }
  throw new Error(`Could not download ${path}: ${reason}.`);
}

// Requests to the flow. Addresses are relative, so the page also works under a proxy's prefix.

export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return `api/${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

/** The flow answered, and said why it would not. */
export class Refusal extends Error {}

export const get = (path, query) => request(address(path, query), "GET");
export const post = (path) => request(address(path), "POST");

async function request(url, method) {
  const response = await fetch(url, { method });
  if (response.status === 401) location.reload(); // the flow was restarted with another token
  if (!response.ok) throw new Refusal(await response.text());
  return response.json();
}

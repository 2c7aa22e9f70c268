// Requests to the flow. Addresses are relative, so the page also works under a proxy's prefix.

export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return `api/${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

/** The flow answered, and said why it would not. */
export class Refusal extends Error {}

export const get = (path, query) => request(address(path, query), { method: "GET" });
export const post = (path, query, form) =>
  request(address(path, query), { method: "POST", body: new URLSearchParams(form) });

/** Why a request failed, as a sentence. */
export function excuse(error) {
  if (error instanceof Refusal) return error.message.replace(/^[a-z]/, (first) => first.toUpperCase());
  return "The flow is not running. `flow show SPEC` opens its results.";
}

async function request(url, options) {
  const response = await fetch(url, options);
  if (response.status === 401) location.reload(); // the flow was restarted with another token
  if (!response.ok) throw new Refusal(await response.text());
  return response.json();
}

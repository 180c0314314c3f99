// Calls to the server, and what this browser remembers.

const token = new URLSearchParams(location.search).get("token");
const TIMEOUT_MS = 15000;

export const link = (path, query = {}) => `${path}?${new URLSearchParams({ ...query, token })}`;

// A tab keeps its own value through a reload. A new tab starts from the one that was set last.
export function remembered(key, value) {
  const name = `skactive-${key}`;
  try {
    if (value !== undefined) localStorage.setItem(name, value);
    const found = value ?? sessionStorage.getItem(name) ?? localStorage.getItem(name);
    if (found !== null) sessionStorage.setItem(name, found);
    return found;
  } catch {
    return value; // Storage is switched off.
  }
}

export const me = {
  name: remembered("name"),
  browser:
    remembered("browser") ??
    remembered("browser", crypto.getRandomValues(new Uint32Array(3)).join("-")),
};

// An error has the response's `status`, or none if the server could not be reached.
export async function send(path, body = {}, signal = undefined) {
  const response = await fetch(link(`api/${path}`), {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ ...me, ...body }),
    signal,
  }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (!response.ok)
    throw Object.assign(new Error(await response.text()), { status: response.status });
  return response;
}

export const call = async (path, body) =>
  (await send(path, body, AbortSignal.timeout(TIMEOUT_MS))).json();

// Requests to the server. Addresses are relative to the page, so each one carries the token.

const STOPPED = "featurekit is not responding. Run `featurekit explore` again, and open the address that it prints.";

export async function request(path, options) {
  let response;
  try {
    response = await fetch(`api/${path}`, options);
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error(STOPPED);
  }
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response;
}

export const get = async (path, signal) => (await request(path, { signal })).json();

export async function post(path, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await request(path, options)).json();
}

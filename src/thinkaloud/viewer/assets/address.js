// Keeps the reader's place in the address, so that it can be linked to and gone back to.

const ADDRESS_PAUSE = 120; // milliseconds; browsers limit how often the address may change

class Address {
  #place = null;
  #timer = null;

  /** `follow` is given the place whenever the reader changes the address, or goes back. */
  constructor(follow) {
    this.follow = follow;
    addEventListener("popstate", () => this.read());
  }

  read() {
    clearTimeout(this.#timer);
    this.#timer = this.#place = null;
    this.follow(Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
  }

  /** Anything but another step is an entry in the history. So is a search, but not each letter. */
  keep(place) {
    const before = this.#place;
    const changed = (name) => before[name] !== place[name];
    const typing = before?.search && changed("search");
    const isEntry =
      before && !typing && Object.keys(place).some((it) => it !== "step" && changed(it));
    if (isEntry && this.#timer !== null) this.#write("replaceState");
    this.#place = place;
    if (isEntry) this.#write("pushState");
    else this.#timer ??= setTimeout(() => this.#write("replaceState"), ADDRESS_PAUSE);
  }

  #write(how) {
    clearTimeout(this.#timer);
    this.#timer = null;
    const given = Object.entries(this.#place).filter(([, value]) => value || value === 0);
    history[how](null, "", `#${new URLSearchParams(given)}`);
  }
}

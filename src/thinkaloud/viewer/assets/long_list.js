// A scrolling list that holds only the rows near the current one, so its length costs nothing.

class LongList {
  /** It begins with `reach` rows on each side of the current one, and grows as it is scrolled. */
  constructor(element, reach) {
    this.element = element;
    this.reach = reach;
    element.addEventListener("scroll", () => this.#grow());
  }

  /** `row(index)` makes a row, and `choose(index)` is called when one is picked. */
  load(count, row, choose) {
    Object.assign(this, { count, row, choose, from: 0, to: 0, current: -1 });
    put(this.element);
  }

  /** Show the row at `index`, which is marked as current unless the step is `between` rows. */
  show(index, between = false) {
    const list = this.element;
    const focused = list.contains(document.activeElement);
    this.current = index;
    index = Math.max(index, 0);
    const old = list.children[index - this.from];
    const overgrown = () =>
      list.children.length > 4 * this.reach && list.scrollHeight > 4 * list.clientHeight;
    if (!old || overgrown()) {
      const offset = old && old.offsetTop - list.scrollTop;
      this.from = Math.max(0, Math.min(index - this.reach, this.count - 2 * this.reach));
      this.to = Math.min(this.count, this.from + 2 * this.reach);
      put(list, this.#rows(this.from, this.to));
      if (old) list.scrollTop = list.children[index - this.from].offsetTop - offset;
    }
    const row = list.children[index - this.from];
    if (focused && !list.contains(document.activeElement)) row.focus({ preventScroll: true });
    markCurrent(list, between ? undefined : row);
    this.#grow(); // at an edge, there would be no scrolling to prompt it
  }

  move(rows) {
    if (this.count) this.choose(clamp(this.current + rows, 0, this.count - 1));
  }

  #rows(from, to) {
    return Array.from({ length: to - from }, (_, offset) => {
      const row = this.row(from + offset);
      for (const each of [row, ...row.querySelectorAll("button")]) each.tabIndex = -1;
      row.addEventListener("click", () => getSelection().isCollapsed && this.choose(from + offset));
      return row;
    });
  }

  #grow() {
    const list = this.element;
    if (!list.clientHeight) return;
    while (this.to < this.count && list.scrollTop + 1.25 * list.clientHeight > list.scrollHeight) {
      const to = Math.min(this.count, this.to + this.reach);
      list.append(...this.#rows(this.to, to));
      this.to = to;
    }
    while (this.from > 0 && list.scrollTop < list.clientHeight / 4) {
      const from = Math.max(0, this.from - this.reach);
      const first = list.firstChild;
      const offset = first.offsetTop - list.scrollTop;
      list.prepend(...this.#rows(from, this.from));
      list.scrollTop = first.offsetTop - offset;
      this.from = from;
    }
  }
}

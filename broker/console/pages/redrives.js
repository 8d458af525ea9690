// Every queue's redrives.

import { card, empty, heading, loaded } from "../parts/layout.js";
import { redriveList, redrives } from "../parts/redrives.js";

export const redrivesPage = () => [
  heading("Redrives"),
  loaded(redrives(), (it) =>
    it.redrives.length > 0
      ? card(null, redriveList(it.redrives, Infinity))
      : empty("None has run lately. Start one from the failures of a queue."),
  ),
];

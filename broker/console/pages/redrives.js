// Every queue's redrives.

import { empty, heading, loaded } from "../parts/layout.js";
import { byProgress, redriveCard, redrives } from "../parts/redrives.js";

export const redrivesPage = () => [
  heading("Redrives"),
  loaded(redrives(), (it) => {
    const { underWay, ended } = byProgress(it.redrives);
    return it.redrives.length > 0
      ? [redriveCard("Under way", underWay), redriveCard("Lately ended", ended)]
      : empty("None has run lately. Start one from the failures of a queue.");
  }),
];

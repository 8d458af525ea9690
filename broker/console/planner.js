// `leaseq plan`, with sliders.

import { call } from "./api.js";
import { charts } from "./chart.js";
import { aside, box, card, figures, h } from "./dom.js";
import { drain, duration, number, rate } from "./format.js";

/** @type {(...powers: number[]) => number[]} */
const decades = (...powers) =>
  powers.flatMap((power) =>
    [1, 1.5, 2, 2.5, 3, 4, 5, 6, 8].map((it) => +(it * 10 ** power).toFixed(3)),
  );

const WAITS = [1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 900, 1800, 3600];

/**
 * @param {string} label
 * @param {number[]} stops
 * @param {number} first
 * @param {(value: number) => string} show
 */
function slider(label, stops, first, show) {
  const input = h("input", { type: "range", min: "0", max: `${stops.length - 1}` });
  input.valueAsNumber = stops.indexOf(first);
  const [shown, value] = [h("strong", {}), () => stops[input.valueAsNumber]];
  const tell = () => (shown.textContent = input.ariaValueText = show(value()));
  input.addEventListener("input", tell);
  tell();
  return { value, element: h("label", {}, h("span", {}, `${label}: `, shown), input) };
}

/** @type {(seconds: number) => string} */
const ms = (seconds) => `${Math.round(seconds * 1000)}ms`;

/** @returns {Promise<Node[]>} */
export async function plannerPage() {
  const sliders = {
    workers: slider("Workers", decades(0, 1, 2).filter(Number.isInteger), 6, number),
    job: slider("Job time", decades(-2, -1, 0, 1), 0.25, duration),
    usual: slider("Usual arrivals", [0, ...decades(0, 1, 2)], 20, rate),
    rush: slider("Arrivals in the rush", decades(0, 1, 2), 100, rate),
    length: slider("Length of the rush", WAITS, 30, duration),
    poison: slider("Poison", [0, 0.1, 0.5, 1, 2, 5, 10, 20], 0, (share) => `${share}%`),
    target: slider("Longest wait allowed", WAITS, 60, duration),
  };
  const result = h("div", { className: "stack", ariaLive: "polite" });

  const question = () => {
    const { workers, job, usual, rush, length, poison, target } = sliders;
    const calm = `${usual.value()}/s`;
    return {
      workers: workers.value(),
      job_time: ms(job.value()),
      arrivals: `${calm}:20s,${rush.value()}/s:${length.value()}s,${calm}:15m`,
      poison: `${poison.value()}%`,
      target_wait: ms(target.value()),
    };
  };
  /** @type {(asked: ReturnType<question>) => Promise<Node[]>} */
  const answer = async (asked) => {
    const flags = Object.entries(asked).map(
      ([name, value]) => `--${name.replace("_", "-")} ${value}`,
    );
    const command = h("pre", {}, `leaseq plan ${flags.join(" ")}`);
    try {
      const plan = await call("plan", asked);
      const outcome = figures({
        Capacity: rate(plan.capacity_per_second),
        "Peak backlog": number(plan.peak_backlog),
        "Worst wait": duration(plan.worst_wait_seconds),
        "Time to drain": drain(plan),
        "Workers needed":
          plan.workers_needed === null ? "none suffice" : number(plan.workers_needed),
      });
      return [outcome, charts(plan.points), aside(plan.caveat), command];
    } catch (error) {
      return [h("p", { className: "bad" }, /** @type {Error} */ (error).message), command];
    }
  };
  // One question at a time, however fast a slider moves.
  let isAsking = false;
  const ask = async () => {
    if (isAsking) return;
    isAsking = true;
    for (let asked = ""; asked !== JSON.stringify(question());) {
      asked = JSON.stringify(question());
      result.replaceChildren(...(await answer(question())));
    }
    isAsking = false;
  };

  const controls = box("columns", ...Object.values(sliders).map((it) => it.element));
  controls.addEventListener("input", ask);
  await ask();
  return [h("h1", {}, "Plan for a rush"), card("What if", controls), card("Then", result)];
}

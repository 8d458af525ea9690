// `leaseq/testing`: a task without a broker, and a real broker for one test.

export { runTask, type TaskRun, type TestJob } from "./testing/run-task.js";
export {
  type DrainOptions,
  TemporaryBroker,
  type TemporaryBrokerOptions,
} from "./testing/temporary-broker.js";

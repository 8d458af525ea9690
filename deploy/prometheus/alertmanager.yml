# An alert goes to the owner of its queue, or else to whoever runs the broker. Add a route and a
# receiver for each team, and put your pager in place of the webhooks.
route:
  receiver: operators
  group_by: [alertname, owner]
  group_wait: 30s
  routes:
    - matchers: [owner = platform]
      receiver: platform

receivers:
  - name: operators
    webhook_configs: [{ url: "http://pager.invalid/operators" }]
  - name: platform
    webhook_configs: [{ url: "http://pager.invalid/platform" }]

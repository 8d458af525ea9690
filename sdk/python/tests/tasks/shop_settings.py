"""A Django project for the tests. Its tasks are in shop_tasks.py."""

SECRET_KEY = "for tests"
TASKS = {
    "default": {
        "BACKEND": "leaseq.django.Backend",
        "QUEUES": ["default", "mail"],
        "OPTIONS": {
            "queue_settings": {"max_receive_count": 2, "backoff": 0},
            "group": "shop_tasks.tenant_of",
        },
    }
}

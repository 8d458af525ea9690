"""Every night at 02:30 in Berlin, works out a thousand pieces, and then sends one mail.

From this folder:

    python -m leaseq worker nightly_report:app --concurrency 50 --processes 2
    leaseq schedule trigger reports.start_report    # now, unless today has had its report
"""

from datetime import date
from zoneinfo import ZoneInfo

import leaseq

ZONE = "Europe/Berlin"
ACCOUNTS = range(1000)

app = leaseq.App()


@app.task(queue="reports", schedule=leaseq.Cron("30 2 * * *", timezone=ZONE))
def start_report() -> None:
    job = leaseq.current_job()
    day = (job.scheduled_for or job.sent_at).astimezone(ZoneInfo(ZONE)).date()
    # If this job dies halfway, its next attempt has the same key and sends only the rest.
    with app.flow(then=send_mail.prepare(day), key=f"report-{day}", deadline=6 * 3600):
        app.send_many(work_out_piece.prepare(day, account) for account in ACCOUNTS)


@app.task(queue="pieces")
def work_out_piece(day: date, account: int) -> str:
    return f"reports/{day}/{account}.csv"


@app.task(queue="mail")
def send_mail(day: date) -> str:
    flow = leaseq.current_job().closed_flow
    if flow is None or flow.failed or flow.incomplete or flow.cancelled:
        subject = f"The report for {day} is incomplete"
    else:
        subject = f"The report for {day} is ready, in {flow.succeeded} pieces"
    print(subject)
    return subject

controls:
  - control_id: CTL-PAY-001
    cde_id: CDE-PAY
    title: Fares, tips and café vouchers add up
    owner: payments@example.org
    frequency: daily
    time_zone: Europe/Warsaw
    effective_from: 2026-01-15
    effective_to: 2027-03-31
    regulations: [SOX 404, BCBS 239]
    match:
      - engine: dbt
        dataset: "*.fct_*"
      - tag: sox
    requires:
      - payments
      - {source: trips, check: not_null*, column: fare}
    grace: 2h
    follow_up_days: 10
    offset: 06:30
    exempt_dates: [2026-12-25, 2026-04-06]
    follow_up_warnings: true
    keep_row_values: false
  - control_id: CTL-TRIP-002
    cde_id: CDE-TRIP
    title: Trips are fresh
    owner: trips@example.org
    frequency: every 15 minutes
    time_zone: UTC
    effective_from: 2026-07-31

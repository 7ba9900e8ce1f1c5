# The registry of SwiftRide, a fictional company. Its people are fictional too.
# The demo fills in $FIRST_DAY and $HOLIDAYS.
controls:
  - control_id: CTL-CDE-SWR-001-001
    cde_id: CDE-SWR-001
    title: Completed trips carry a fare
    owner: tomas.lind@swiftride.example
    frequency: hourly
    time_zone: UTC
    effective_from: $FIRST_DAY
    regulations: [SOX 404]
    requires: [trips_hourly]
    follow_up_days: 3
  - control_id: CTL-CDE-SWR-002-001
    cde_id: CDE-SWR-002
    title: Each rider payment is captured once, against a trip
    owner: ines.duarte@swiftride.example
    frequency: every 6 hours
    time_zone: Europe/Warsaw
    effective_from: $FIRST_DAY
    regulations: [SOX 404, PCI DSS]
    requires: [swiftride_payments]
  - control_id: CTL-CDE-SWR-003-002
    cde_id: CDE-SWR-003
    title: Driver earnings are attributed, unique and within limits
    owner: amara.okafor@swiftride.example
    frequency: daily
    time_zone: America/New_York
    effective_from: $FIRST_DAY
    regulations: [SOX 404, DAC7]
    requires: [driver_earnings]
  - control_id: CTL-CDE-SWR-003-003
    cde_id: CDE-SWR-003
    title: Driver payouts agree with the general ledger
    owner: amara.okafor@swiftride.example
    frequency: daily
    time_zone: Europe/Warsaw
    effective_from: $FIRST_DAY
    regulations: [SOX 404]
    requires: [payouts_vs_ledger]
    grace: 6h
  - control_id: CTL-CDE-SWR-004-001
    cde_id: CDE-SWR-004
    title: Exchange rates arrive complete and are applied once
    owner: ines.duarte@swiftride.example
    frequency: weekdays
    time_zone: Europe/London
    effective_from: $FIRST_DAY
    regulations: [SOX 404, IAS 21]
    requires: [fx_rates_feed, swiftride_treasury]
    exempt_dates: [$HOLIDAYS]
  - control_id: CTL-CDE-SWR-005-001
    cde_id: CDE-SWR-005
    title: Each active driver has one tax identifier
    owner: noor.haddad@swiftride.example
    frequency: weekly
    time_zone: America/Sao_Paulo
    effective_from: $FIRST_DAY
    regulations: [DAC7, GDPR]
    requires: [driver_tax_profiles]
  - control_id: CTL-CDE-SWR-006-001
    cde_id: CDE-SWR-006
    title: Recognized revenue is complete at month-end close
    owner: amara.okafor@swiftride.example
    frequency: monthly
    time_zone: America/New_York
    effective_from: $FIRST_DAY
    regulations: [SOX 404, IFRS 15]
    requires: [swiftride_finance]
    grace: 5d
    follow_up_days: 10
  - control_id: CTL-CDE-SWR-007-001
    cde_id: CDE-SWR-007
    title: A tariff is within approved limits before it goes live
    owner: tomas.lind@swiftride.example
    frequency: per event
    time_zone: Europe/Warsaw
    effective_from: $FIRST_DAY
    regulations: [SOX 404]
    requires: [tariff_release]
  - control_id: CTL-CDE-SWR-008-001
    cde_id: CDE-SWR-008
    title: Every change to a driver's bonus is on the trail
    owner: noor.haddad@swiftride.example
    frequency: per event
    time_zone: UTC
    effective_from: $FIRST_DAY
    regulations: [SOX 404, GDPR]
    match: dataset=PAY.DRIVER_BONUSES
    change_key: bonus_id
    clear_columns: [bonus_id, amount, currency, status]
    change_headers: user=changed_by
  - control_id: CTL-CDE-SWR-009-001
    cde_id: CDE-SWR-009
    title: Each automated payout hold can be traced to its source data
    owner: noor.haddad@swiftride.example
    frequency: per event
    time_zone: America/Sao_Paulo
    effective_from: $FIRST_DAY
    regulations: [LGPD Art. 20]
  # A slip: it runs weekly.
  - control_id: CTL-CDE-SWR-010-001
    cde_id: CDE-SWR-010
    title: Promotion credits agree with the general ledger
    owner: amara.okafor@swiftride.example
    frequency: daily
    time_zone: UTC
    effective_from: $FIRST_DAY
    regulations: [SOX 404]
  - control_id: CTL-CDE-SWR-011-001
    cde_id: CDE-SWR-011
    title: Cash fares agree with drivers' deposits
    owner: tomas.lind@swiftride.example
    frequency: weekly
    time_zone: UTC
    effective_from: $FIRST_DAY
    regulations: [SOX 404]

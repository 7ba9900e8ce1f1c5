//! Frequencies as matrices spell them: "Monthly (BD+5)", "Each business day", "As needed".

use tickmark_evidence::definition::Frequency;

use super::values;
use crate::date::{month_named, weekday_named};

/// About a year of them.
const MAX_BUSINESS_DAYS: u16 = 250;
/// Words that change no meaning.
const FILLERS: &str = "a an the each every per once on upon at by of in basis end close closing after following due \
                       within period least fiscal calendar performed recurring control";
/// Words with one meaning, which is the first.
const ALIKE: [&str; 10] = [
    "day daily days",
    "week weekly weeks wkly",
    "month monthly months mthly",
    "quarter quarterly quarters qtr qtrly qtly",
    "year yearly years annual annually annum",
    "hour hourly",
    "business working work trading banking",
    "weekday weekdays workday workdays bd wd",
    "multiple many several numerous",
    "needed required necessary applicable",
];
/// Each with its spellings, as `words` leaves them and without spaces.
const SPELLINGS: [(Frequency, &str); 8] = [
    (Frequency::Minutes(60), "hour"),
    (Frequency::Daily, "day d nightly night overnight day7dayweek"),
    (Frequency::Weekdays, "weekday dayweekday weekdayonly dayweekdayonly weekdayday"),
    (Frequency::Weekly, "week w"),
    (Frequency::Monthly, "month m 1month"),
    (Frequency::Quarterly, "quarter q 3month threemonth 4timesyear fourtimesyear"),
    (Frequency::SemiAnnual, "semiyear halfyear twiceyear 2timesyear twotimesyear 2xyear 6month sixmonth"),
    (Frequency::Annual, "year 12month twelvemonth"),
];
const PER_EVENT: &str = "event eventdriven eventbased eventtriggered triggered occurrence occurence transaction \
                         transactional transactionbased instance change request demand batch run release adhoc \
                         asneeded whenneeded ifneeded asandwhenneeded asandwhen asoccurs asitoccurs asincurred \
                         multipletimesday multipletimeday multipleday multiplexday morethanday morethanonceday \
                         continuous continuously continual realtime ongoing";
const TWO_READINGS: [&str; 5] = ["biweek", "bimonth", "biyear", "biquarter", "biday"];

/// In lower case, with numbers apart from letters, and "business day" as one word.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in text.to_lowercase().chars() {
        if spaced.ends_with(|last: char| last.is_numeric() != c.is_numeric()) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    let is_filler = |word: &&str| FILLERS.split(' ').chain(["st", "nd", "rd", "th"]).any(|it| it == *word);
    let plain =
        |word| ALIKE.iter().find(|all| all.split(' ').any(|it| it == word)).and_then(|all| all.split(' ').next());
    let all: Vec<_> = spaced.split_whitespace().filter(|it| !is_filler(it)).map(|it| plain(it).unwrap_or(it)).collect();
    let weekdays = ["business day", "week day", "mon fri", "monday friday", "monday to friday", "mon to fri", "m f"];
    let joined =
        weekdays.iter().fold(format!(" {} ", all.join(" ")), |all, it| all.replace(&format!(" {it} "), " weekday "));
    joined.split_whitespace().map(String::from).collect()
}

/// Takes "BD+5" or "5th business day" out of the words.
fn take_due(text: &str, words: &mut Vec<String>) -> Result<Option<u16>, String> {
    let count = |pair: &[String]| match pair {
        [unit, count] | [count, unit] if unit == "weekday" => count.parse::<u16>().ok(),
        _ => None,
    };
    let Some((at, days)) = words.windows(2).enumerate().find_map(|(at, pair)| Some((at, count(pair)?))) else {
        return Ok(None);
    };
    let tight = text.to_lowercase().replace(' ', "").replace(['–', '−'], "-");
    if words[at] == "weekday" && tight.contains(&format!("-{days}")) {
        return Err(format!("could be before the period's end or after it; for after, write BD+{days}"));
    }
    if days > MAX_BUSINESS_DAYS {
        return Err(format!("is due more than {MAX_BUSINESS_DAYS} business days later; give fewer"));
    }
    words.drain(at..at + 2);
    Ok(Some(days))
}

/// The business days of a cell that says nothing else, such as "WD5".
pub fn due(text: &str) -> Option<u16> {
    let mut words = words(text);
    take_due(text, &mut words).ok()?.filter(|_| words.iter().all(|it| ["month", "quarter", "year"].contains(&&**it)))
}

fn spelled(words: &[String]) -> Option<Frequency> {
    let joined = words.concat();
    let is_among = |all: &str| all.split(' ').any(|it| it == joined);
    let found = SPELLINGS.iter().find(|(_, all)| is_among(all)).map(|(frequency, _)| *frequency);
    found.or(is_among(PER_EVENT).then_some(Frequency::PerEvent))
}

/// With the business days after a slot's end by which it is due.
pub fn read(text: &str) -> Result<(Frequency, Option<u16>), String> {
    values::refuse_capital_m(text)?;
    let refusal = match values::by_evidence(text, str::parse) {
        Ok(frequency) => return Ok((frequency, None)),
        Err(refusal) => refusal,
    };
    let mut words = words(text);
    let due = take_due(text, &mut words)?;
    words.dedup();
    let joined = words.concat().replace("weekly", "week").replace("monthly", "month");
    let joined = ["annually", "annual", "yearly"].iter().fold(joined, |all, it| all.replace(it, "year"));
    if TWO_READINGS.iter().any(|it| joined.starts_with(it)) {
        return Err("is ambiguous, as it can mean twice in a period or every second one; write a frequency with one \
                    meaning, such as weekly, monthly, semi-annual or per event"
            .into());
    }
    // The day or month within the slot, as in "Weekly (Mondays)" or "Annual (Q4)", leaves the slot as it is.
    let with_remark = || {
        let is_month = |it: &String| it == "and" || month_named(it).is_some();
        let (slot, months) = words.split_at(words.iter().position(is_month).unwrap_or(words.len()));
        match (&words[..], spelled(slot), months.len()) {
            ([week, day], ..) if week == "week" => weekday_named(day.trim_end_matches('s')).map(|_| Frequency::Weekly),
            ([year, q, _], ..) if year == "year" && q == "q" => Some(Frequency::Annual),
            (_, found @ Some(Frequency::Annual), 1)
            | (_, found @ Some(Frequency::SemiAnnual | Frequency::Quarterly), _) => {
                found.filter(|_| months.iter().all(is_month))
            }
            _ => None,
        }
    };
    // "Event driven (as needed)" says one thing twice.
    let parts = |at: usize| spelled(&words[..at]).zip(spelled(&words[at..]));
    let twice = || (1..words.len().min(8)).find_map(parts);
    match (spelled(&[joined]).or_else(with_remark).map(|it| (it, it)).or_else(twice), due) {
        (Some((one, other)), _) if one != other => {
            Err(format!("is ambiguous, as it can mean {one} or {other}; give the one at which the control is due"))
        }
        (Some((Frequency::PerEvent | Frequency::Minutes(_), _)), Some(_)) => {
            Err("has a due day, which needs slots of a day or more; remove it".into())
        }
        (Some((frequency, _)), due) => Ok((frequency, due)),
        (None, _) => Err(format!("{refusal}, and write a due day like \"monthly (BD+5)\"")),
    }
}

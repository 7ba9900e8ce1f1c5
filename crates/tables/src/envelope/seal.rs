//! Writing an envelope. The output is replaced by a rename, so a crash leaves it as it was or sealed.

use std::{
    fs::{self, File, Metadata},
    io::{self, BufWriter, Read, Seek, Write},
    path::{Path, PathBuf},
};

use tickmark_evidence::Invalid;

use super::{
    BESIDE_ENDING, Envelope, Kind, MAX_ENVELOPE_BYTES, Opened, Outline, Site, beside, holds, is_envelope, output_of,
    site_beside, text::Layout, yaml,
};

/// As much of a file as shows its encoding, line ends and indentation.
const LAYOUT_BYTES: u64 = 4096;
const GO_BESIDE: &str = "mend it, or keep the envelope in a file beside it with --beside";

pub struct Sealed {
    pub envelope: Envelope,
    /// The file that holds the envelope if the output does not, and why.
    pub beside: Option<(PathBuf, &'static str)>,
    /// The filled envelope that was there.
    pub earlier: Option<Envelope>,
}

/// Gives `output` the envelope that `fill` makes of the one that it has, if any, and of its content's hash.
pub fn seal(
    output: &Path,
    wants_beside: bool,
    fill: impl FnOnce(Option<&Envelope>, String) -> Envelope,
) -> Result<Sealed, Invalid> {
    seal_file(output, wants_beside, fill).map_err(|error| Invalid(format!("cannot seal {}: {error}", output.display())))
}

fn refuse<T>(why: impl Into<String>) -> io::Result<T> {
    Err(io::Error::other(why.into()))
}

fn seal_file(
    output: &Path,
    wants_beside: bool,
    fill: impl FnOnce(Option<&Envelope>, String) -> Envelope,
) -> io::Result<Sealed> {
    let before = fs::metadata(output)?;
    if !before.is_file() {
        return refuse("it is not a regular file; seal each file of a folder by itself");
    }
    if output_of(output).is_some() {
        return refuse(format!("a name that ends in {BESIDE_ENDING} is an envelope's; seal the output, or rename it"));
    }
    let (mut opened, beside) = (Opened::new(output)?, beside(output));
    let (hash, start) = (opened.content_hash()?, opened.read(0..LAYOUT_BYTES)?);
    let unreadable = |why| io::Error::other(format!("its `audit` member is no envelope ({why}); mend or remove it"));
    let mut earlier = opened.site.as_ref().map(Site::envelope).transpose().map_err(unreadable)?;
    let place = match opened.site.take() {
        Some(_) if wants_beside => return refuse("it holds an envelope already; remove that, or leave out --beside"),
        Some(site) => Ok(site),
        None if wants_beside => Err("--beside asks for that"),
        None if beside.exists() && opened.kind.is_some() => Err("its earlier one was there"),
        None => opened.room(&start)?,
    };
    if place.is_err() && beside.exists() {
        let site = site_beside(&beside)?;
        if !is_envelope(&site.bytes) {
            return refuse(format!("{} is in the way, and is no envelope; move it", beside.display()));
        }
        earlier = site.envelope().ok();
    }
    let mut envelope = fill(earlier.as_ref(), hash);
    let own_file = Site::between(Kind::Json, 0, "{\n  \"audit\": ", "\n}\n");
    let (site, layout) = match &place {
        Ok(site) => (site, layout_of(&start)),
        Err(_) => (&own_file, Layout { newline: "\n", indent: Some("  ".into()) }),
    };
    let bytes = site.filled(&mut envelope, &layout);
    if bytes.len() as u64 > MAX_ENVELOPE_BYTES {
        return refuse("its envelope would be larger than 4 MiB; give a list of the inputs' hashes as the one input");
    }
    let target = if place.is_ok() { fs::canonicalize(output)? } else { beside.clone() };
    replace(&target, &before, place.is_ok(), |to| {
        match &place {
            Ok(site) => {
                // A new site's head and tail are not in the file yet.
                let end = if site.value.is_empty() { site.start } else { site.cut().end };
                io::copy(&mut opened.part(0..site.start)?, to)?;
                to.write_all(&bytes)?;
                io::copy(&mut opened.part(end..u64::MAX)?, to)?;
            }
            Err(_) => to.write_all(&bytes)?,
        }
        let now = fs::metadata(output)?;
        match (now.len(), now.modified().ok()) == (before.len(), before.modified().ok()) {
            true => Ok(()),
            false => refuse("it changed meanwhile; seal it once the job has finished writing it"),
        }
    })?;
    let earlier = earlier.filter(|it| it.envelope_hash.is_some());
    Ok(Sealed { envelope, beside: place.err().map(|why| (beside, why)), earlier })
}

fn layout_of(start: &[u8]) -> Layout {
    let inside = start.splitn(2, |byte| *byte == b'{').nth(1).unwrap_or_default();
    let space: String = inside.iter().map(|byte| char::from(*byte)).take_while(|it| " \t\r\n".contains(*it)).collect();
    let indent = space.rsplit_once('\n').map(|(_, indent)| indent.to_owned());
    Layout { newline: if holds(start, "\r\n") { "\r\n" } else { "\n" }, indent }
}

impl Opened {
    /// The place for a first envelope, or why there is none.
    fn room(&mut self, start: &[u8]) -> io::Result<Result<Site, &'static str>> {
        let is_utf16 = start.contains(&0) || matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        let Layout { newline, indent } = layout_of(start);
        Ok(match (&self.outline, self.kind) {
            (_, Some(_)) if is_utf16 => Err("it is not UTF-8 text"),
            (Outline::NoRoom(why), _) => Err(*why),
            (Outline::Audit(_), _) | (_, None) => Err(yaml::OWN_MEMBER),
            (Outline::CutShort, _) => return refuse(format!("its JSON is cut short; {GO_BESIDE}")),
            (&Outline::NoFrontMatter(at), Some(kind)) => {
                let fence = format!("---{newline}");
                Ok(Site::between(kind, at, &fence, &fence))
            }
            (&Outline::Room(at), Some(Kind::Json)) => {
                self.reader.seek(io::SeekFrom::Start(at))?;
                let mut rest = self.reader.by_ref().bytes().map_while(Result::ok);
                let is_empty = rest.find(|byte| !byte.is_ascii_whitespace()) == Some(b'}');
                let space = indent.map(|indent| format!("{newline}{indent}")).unwrap_or_default();
                Ok(Site::between(Kind::Json, at, &format!("{space}\"audit\": "), if is_empty { "" } else { "," }))
            }
            (&Outline::Room(at), Some(kind)) => {
                self.reader.rewind()?;
                match yaml::obstacle(&mut self.reader) {
                    Ok(obstacle) => obstacle.map_or_else(|| Ok(Site::between(kind, at, "", "")), Err),
                    Err(_) if kind == Kind::Markdown => Err("its front matter is not YAML"),
                    Err(why) => return refuse(format!("it is not valid YAML ({why}); {GO_BESIDE}")),
                }
            }
        })
    }
}

/// Writes a file with the mode and, where that is allowed, the owner of `like`.
fn replace(
    target: &Path,
    like: &Metadata,
    may_run: bool,
    write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> io::Result<()> {
    let folder = target.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let file = tempfile::NamedTempFile::new_in(folder)?;
    let mut writer = BufWriter::new(file.as_file().try_clone()?);
    write(&mut writer)?;
    writer.flush()?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
        let _ = fchown(file.as_file(), Some(like.uid()), Some(like.gid()))
            .or_else(|_| fchown(file.as_file(), None, Some(like.gid())));
        let mode = like.mode() & if may_run { 0o7777 } else { 0o666 };
        file.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
    }
    file.as_file().sync_all()?;
    file.persist(target)?;
    File::open(folder)?.sync_all()
}

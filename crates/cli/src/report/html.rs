//! The page's frame. All of the user's text passes through [`escape`].

use std::borrow::Cow;

use plotters::style::RGBColor;

use crate::summary::Summary;

const STYLE: &str = "\
body{font:15px/1.5 system-ui,sans-serif;color:#1d2430;background:#fff;max-width:1000px;\
margin:2em auto;padding:0 1em}
h1{font-size:1.5em;overflow-wrap:anywhere}\
h2{font-size:1.15em;margin:2em 0 .2em;border-top:1px solid #dde2e8;padding-top:1em}
p{color:#4a5568;margin:.3em 0 .8em}svg{max-width:100%;height:auto}
.row{display:flex;flex-wrap:wrap;gap:1em 2em;align-items:flex-start}\
.row>*{max-width:100%;overflow-x:auto}
.figure{background:#f2f5f9;border-radius:6px;padding:.6em 1em}\
.figure b{display:block;font-size:1.5em}
table{border-collapse:collapse}caption{font-weight:600;text-align:left}\
th{font-weight:500;color:#4a5568}
.facts{margin-top:1.2em}\
.facts th{text-align:left;padding-right:1.5em;vertical-align:top;white-space:nowrap}
.heat{font-size:13px}.heat td{text-align:right;border:1px solid #fff}\
.heat td,.heat th{padding:.35em .55em}
.heat th{text-align:right}.heat .own{outline:2px solid #d55e00;outline-offset:-2px}
.key{margin-right:1.2em;display:inline-block}\
.key i{display:inline-block;width:.8em;height:.8em;border-radius:50%;margin-right:.35em}";

pub fn escape(text: &str) -> Cow<'_, str> {
    html_escape::encode_quoted_attribute(text)
}

pub fn document(title: &str, body: &str) -> String {
    let title = escape(title);
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width\">\
         <title>{title}</title><style>{STYLE}</style></head>\n\
         <body><h1>{title}</h1>\n{body}</body></html>\n"
    )
}

/// A heading, a sentence, and ready-made HTML side by side.
pub fn section(heading: &str, explanation: &str, parts: &[String]) -> String {
    let parts: String = parts.iter().map(|part| format!("<div>{part}</div>")).collect();
    let [heading, explanation] = [heading, explanation].map(escape);
    format!("<h2>{heading}</h2><p>{explanation}</p><div class=\"row\">{parts}</div>\n")
}

/// The headline metrics.
pub fn headline(metrics: &Summary) -> String {
    let mut figures = String::new();
    for (name, value) in metrics.lines.iter().take_while(|(name, _)| name != "classes") {
        figures += &format!("<div class=\"figure\">{}<b>{}</b></div>", escape(name), escape(value));
    }
    format!("<div class=\"row\">{figures}</div>\n")
}

/// The model's description, and every note.
pub fn facts(model: &Summary, metrics: &Summary) -> String {
    let lines = model.lines.iter().map(|(name, value)| (&**name, value));
    let notes = model.notes.iter().chain(&metrics.notes).map(|note| ("note", note));
    let mut rows = String::new();
    for (name, value) in lines.chain(notes).filter(|(name, _)| !["", "columns"].contains(name)) {
        rows += &format!("<tr><th>{}</th><td>{}</td></tr>", escape(name), escape(value));
    }
    format!("<table class=\"facts\">{rows}</table>\n")
}

pub fn background(RGBColor(red, green, blue): RGBColor) -> String {
    format!("background:rgb({red},{green},{blue})")
}

/// A coloured dot beside each name.
pub fn legend(entries: impl IntoIterator<Item = (String, RGBColor)>) -> String {
    let key = |(name, colour): (String, RGBColor)| {
        let dot = format!("<i style=\"{}\"></i>", background(colour));
        format!("<span class=\"key\">{dot}{}</span>", escape(&name))
    };
    format!("<p>{}</p>", entries.into_iter().map(key).collect::<String>())
}

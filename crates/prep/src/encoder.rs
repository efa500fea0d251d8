//! Turning a table's columns into features.

use rustc_hash::FxHashMap;
use widemargin_core::{Error, Result, parallel};
use widemargin_data::Matrix;

use crate::cells::category_key;
use crate::scaling::build;
use crate::{Affine, Column, Conventions, Frame, Kind, PrepError, Scaling};

/// How one column becomes features.
#[derive(Clone, Debug, PartialEq)]
pub enum Encoding {
    /// One feature.
    Numeric {
        /// Numbers or dates.
        kind: Kind,
        /// What a blank becomes: the training median.
        fill: f64,
        /// The scaling.
        map: Affine,
    },
    /// A feature for each category. An unseen category sets none of them.
    OneHot {
        /// The categories in sorted order. Blanks in the training data are the empty one.
        names: Vec<String>,
        /// What a blank becomes: the empty category if there is one, or else the commonest.
        fill: u32,
    },
}

impl Encoding {
    /// The number of features.
    pub fn width(&self) -> usize {
        match self {
            Self::Numeric { .. } => 1,
            Self::OneHot { names, .. } => names.len(),
        }
    }

    /// How its column is read.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Numeric { kind, .. } => *kind,
            Self::OneHot { .. } => Kind::Category,
        }
    }

    /// The scaling of its features.
    pub fn map(&self) -> Affine {
        if let Self::Numeric { map, .. } = self { *map } else { Affine::IDENTITY }
    }

    fn fit(column: &Column, weights: Option<&[f64]>, rule: Scaling) -> Result<Self> {
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        match column {
            Column::Numeric(kind, values) => {
                let fill = median(values, weights);
                let filled: Vec<f64> =
                    values.iter().map(|&value| if value.is_nan() { fill } else { value }).collect();
                let rule = if rule == Scaling::Auto { Scaling::Standard } else { rule };
                Ok(Self::Numeric {
                    kind: *kind,
                    fill,
                    map: Affine::of_values(rule, &filled, weights)?,
                })
            }
            Column::Categories(all, codes) => {
                let mut totals = vec![0.0; all.len()];
                (0..codes.len()).for_each(|row| totals[codes[row] as usize] += weight(row));
                let seen = all.iter().cloned().zip(totals).filter(|&(_, total)| total > 0.0);
                let (names, totals): (Vec<String>, Vec<f64>) = seen.unzip();
                let commonest =
                    (0..names.len()).rev().max_by(|&a, &b| totals[a].total_cmp(&totals[b]));
                let fill =
                    names.iter().position(String::is_empty).or(commonest).unwrap_or(0) as u32;
                Ok(Self::OneHot { names, fill })
            }
        }
    }

    /// For each text of a category column, the feature that it sets, if any.
    pub(crate) fn lookup(&self, column: &Column) -> Vec<Option<u32>> {
        let (Self::OneHot { names, fill }, Column::Categories(texts, _)) = (self, column) else {
            return Vec::new();
        };
        let mut loose = None;
        let feature = |text: &String| match names.binary_search(text) {
            Ok(at) => Some(at as u32),
            Err(_) if text.is_empty() => Some(*fill),
            Err(_) => {
                let loose = loose.get_or_insert_with(|| by_loose_key(names));
                loose.get(&loose_key(text)).copied().flatten()
            }
        };
        texts.iter().map(feature).collect()
    }
}

/// A category without its spelling, be it of a word or of a number.
fn loose_key(name: &str) -> String {
    name.parse::<f64>().map_or_else(|_| category_key(name).to_lowercase(), |own| own.to_string())
}

/// The category that each loose key stands for, or `None` if several share it.
fn by_loose_key(names: &[String]) -> FxHashMap<String, Option<u32>> {
    let mut keys = FxHashMap::default();
    for (at, name) in (0..).zip(names) {
        keys.entry(loose_key(name)).and_modify(|one| *one = None).or_insert(Some(at));
    }
    keys
}

/// The weighted median of the values that are not blank, or zero if there are none.
fn median(values: &[f64], weights: Option<&[f64]>) -> f64 {
    let present = (0..values.len())
        .filter(|&row| !values[row].is_nan() && weights.is_none_or(|weights| weights[row] > 0.0));
    let Some(weights) =
        weights.filter(|weights| weights.iter().any(|&weight| weight != 0.0 && weight != 1.0))
    else {
        let mut kept: Vec<f64> = present.map(|row| values[row]).collect();
        let Some(last) = kept.len().checked_sub(1) else { return 0.0 };
        return *kept.select_nth_unstable_by(last / 2, f64::total_cmp).1;
    };
    let mut kept: Vec<(f64, f64)> = present.map(|row| (values[row], weights[row])).collect();
    kept.sort_unstable_by(|left, right| left.0.total_cmp(&right.0));
    let mut left = kept.iter().map(|entry| entry.1).sum::<f64>() / 2.0;
    kept.iter().find(|(_, weight)| (left -= weight, left <= 0.0).1).map_or(0.0, |entry| entry.0)
}

/// One column that a model reads.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Its place among the training table's columns.
    pub column: usize,
    /// What it becomes.
    pub encoding: Encoding,
}

/// Everything needed to turn a table like the training one into features.
#[derive(Clone, Debug, PartialEq)]
pub struct Encoder {
    /// The names of all the training table's columns.
    pub names: Vec<String>,
    /// Whether that table had a header row.
    pub named: bool,
    /// The columns that become features, in the features' order.
    pub fields: Vec<Field>,
    /// The place of the label column.
    pub label: Option<usize>,
    /// The place of the weight column.
    pub weight: Option<usize>,
    /// How the training table wrote numbers and dates.
    pub conventions: Conventions,
}

impl Encoder {
    /// Learns fills, scales and categories from the rows that have weight.
    pub fn fit(frame: &Frame, weights: Option<&[f64]>, rule: Scaling) -> Result<Self> {
        widemargin_data::check_weights(frame.rows, weights)?;
        let field = |(column, cells): &(usize, Column)| {
            Ok(Field { column: *column, encoding: Encoding::fit(cells, weights, rule)? })
        };
        Ok(Self {
            names: frame.header.names.clone(),
            named: frame.header.named,
            fields: parallel::try_map(&frame.features, field)?,
            label: frame.label.as_ref().map(|label| label.0),
            weight: frame.weights.as_ref().map(|weights| weights.0),
            conventions: frame.conventions,
        })
    }

    /// An encoder that takes the named columns as they are. A blank stays NaN.
    pub fn plain(names: Vec<String>) -> Self {
        let encoding =
            Encoding::Numeric { kind: Kind::Number, fill: f64::NAN, map: Affine::IDENTITY };
        let fields =
            (0..names.len()).map(|column| Field { column, encoding: encoding.clone() }).collect();
        let conventions = Conventions::default();
        Self { names, named: true, fields, label: None, weight: None, conventions }
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        self.fields.iter().map(|field| field.encoding.width()).sum()
    }

    /// The name of each feature.
    pub fn feature_names(&self) -> Vec<String> {
        let names = |Field { column, encoding }: &Field| match encoding {
            Encoding::Numeric { .. } => vec![self.names[*column].clone()],
            Encoding::OneHot { names, .. } => {
                names.iter().map(|name| format!("{} = {name}", self.names[*column])).collect()
            }
        };
        self.fields.iter().flat_map(names).collect()
    }

    /// Fails unless rows of `width` numbers can stand for the table.
    pub(crate) fn check_numeric(&self, width: usize) -> Result<()> {
        let numbers = self.fields.iter().all(|field| field.encoding.kind() == Kind::Number);
        if numbers && width == self.fields.len() {
            return Ok(());
        }
        let names = self.fields.iter().map(|field| self.names[field.column].clone());
        Err(Error::data(PrepError::NeedsTable(names.collect())))
    }

    /// The features of a matrix that has a column for each field.
    pub(crate) fn encode_numbers(&self, rows: &Matrix<'_>) -> Result<Matrix<'static>> {
        self.check_numeric(rows.columns())?;
        let values = |column| (0..rows.rows()).map(|row| rows.get(row, column)).collect();
        let columns: Vec<_> =
            (0..rows.columns()).map(|at| Column::Numeric(Kind::Number, values(at))).collect();
        self.encode(&columns.iter().collect::<Vec<_>>(), rows.rows())
    }

    /// The features of `rows` rows, from one column for each field. They are sparse once one-hot
    /// zeros would take more room than indices.
    pub fn encode(&self, columns: &[&Column], rows: usize) -> Result<Matrix<'static>> {
        let fields = || self.fields.iter().map(|field| &field.encoding).zip(columns);
        let lookups: Vec<_> = fields().map(|(encoding, column)| encoding.lookup(column)).collect();
        let sparse = 2 * self.width() > 3 * self.fields.len();
        build(rows, self.width(), sparse, |rows, builder| {
            for row in rows {
                let mut first = 0;
                for ((encoding, column), lookup) in fields().zip(&lookups) {
                    match (encoding, column) {
                        (Encoding::Numeric { fill, map, .. }, Column::Numeric(_, values)) => {
                            let value = if values[row].is_nan() { *fill } else { values[row] };
                            builder.push(first, map.apply(value));
                        }
                        (Encoding::OneHot { .. }, Column::Categories(_, codes)) => {
                            if let Some(at) = lookup[codes[row] as usize] {
                                builder.push(first + at as usize, 1.0);
                            }
                        }
                        _ => {}
                    }
                    first += encoding.width();
                }
                builder.end_row();
            }
        })
    }
}

//! An ONNX graph of standard operators.
//!
//! ONNX's own SVM operators hold f32 and know only one-vs-one. This graph takes and gives f32 but
//! computes in f64, and it carries the scaling, the labels and our tie rule.

use prost::Message;
use widemargin_core::{KernelKind, Result, name_of};
use widemargin_data::Classes;
use widemargin_models::{Calibration, Compatibility, Scheme, Support, Task, pairs};

use super::onnx_proto::{self as proto, DOUBLE, FLOAT, INT64, STRING, Tensor};
use super::subject::Subject;
use crate::Unexportable;

const IR_VERSION: i64 = 8;
const OPERATOR_SET: i64 = 17;

/// A graph under construction. Each method adds a value and returns its name.
#[derive(Default)]
struct Graph(proto::Graph);

impl Graph {
    fn tensor(&mut self, shape: &[usize], tensor: Tensor) -> String {
        let name = format!("c{}", self.0.initializer.len());
        let dims = shape.iter().map(|&size| size as i64).collect();
        self.0.initializer.push(Tensor { name: name.clone(), dims, ..tensor });
        name
    }

    fn doubles(&mut self, shape: &[usize], double_data: Vec<f64>) -> String {
        self.tensor(shape, Tensor { data_type: DOUBLE, double_data, ..Tensor::default() })
    }

    fn integers(&mut self, int64_data: Vec<i64>) -> String {
        let shape = [int64_data.len()];
        self.tensor(&shape, Tensor { data_type: INT64, int64_data, ..Tensor::default() })
    }

    fn node(&mut self, operator: &str, inputs: &[&str], attributes: &[(&str, i64)]) -> String {
        let name = format!("v{}", self.0.node.len());
        let attribute = |&(name, value): &(&str, i64)| proto::Attribute {
            name: name.into(),
            integer: Some(value),
            kind: proto::INT_ATTRIBUTE,
        };
        self.0.node.push(proto::Node {
            input: inputs.iter().map(|&input| input.into()).collect(),
            output: vec![name.clone()],
            op_type: operator.into(),
            attribute: attributes.iter().map(attribute).collect(),
        });
        name
    }

    /// `operator` between each row of `left` and constants, or one constant.
    fn with(
        &mut self,
        operator: &str,
        left: &str,
        values: impl IntoIterator<Item = f64>,
    ) -> String {
        let values: Vec<f64> = values.into_iter().collect();
        let right = self.doubles(&[values.len()], values);
        self.node(operator, &[left, &right], &[])
    }

    fn times(&mut self, left: &str, shape: [usize; 2], values: Vec<f64>) -> String {
        let right = self.doubles(&shape, values);
        self.node("MatMul", &[left, &right], &[])
    }

    fn cast(&mut self, value: &str, element: i32) -> String {
        self.node("Cast", &[value], &[("to", element.into())])
    }

    fn output(&mut self, name: &str, value: &str, element: i32, columns: Option<usize>) {
        self.node("Identity", &[value], &[]);
        self.0.node.last_mut().into_iter().for_each(|node| node.output = vec![name.into()]);
        self.0.output.push(value_info(name, element, columns));
    }
}

fn value_info(name: &str, element: i32, columns: Option<usize>) -> proto::ValueInfo {
    let rows = proto::Dimension { value: None, param: Some("rows".into()) };
    let columns = columns.map(|count| proto::Dimension { value: Some(count as i64), param: None });
    let shape = Some(proto::Shape { dim: [rows].into_iter().chain(columns).collect() });
    let kind = Some(proto::Type { tensor: Some(proto::TensorType { element, shape }) });
    proto::ValueInfo { name: name.into(), kind }
}

pub(super) fn write(subject: &Subject<'_>) -> Result<Vec<u8>> {
    let model = subject.model;
    let mut graph = Graph::default();
    let outputs = model.intercepts().len();
    let (scale, intercepts) = subject.output_scale();
    let features = prepare(subject, &mut graph)?;
    let sums = match (model.weights(), model.support()) {
        (None, Some(support)) if support.count() > 0 => {
            let kernel = kernel(subject, support, &features, &mut graph)?;
            let coefficient = |vector, output| scale * support.coefficients().get(vector, output);
            let values = subject.dense(support.count(), outputs, coefficient)?;
            graph.times(&kernel, [support.count(), outputs], values)
        }
        // With neither weights nor support vectors, the model is its constants.
        (weights, _) => {
            let weight =
                |column, output| weights.map_or(0.0, |all| scale * all.get(output, column));
            let values = subject.dense(model.features, outputs, weight)?;
            graph.times(&features, [model.features, outputs], values)
        }
    };
    let scores = graph.with("Add", &sums, intercepts);
    let classes = match model.task() {
        Task::Classification(classes, scheme) => Some((classes.clone(), *scheme)),
        Task::Novelty => Some((Classes::Integers(vec![-1, 1]), Scheme::Binary)),
        Task::Regression => None,
    };
    if let Some((classes, scheme)) = &classes {
        let ranks = ranks(subject, classes.count(), *scheme, &scores, &mut graph)?;
        label(classes, &ranks, &mut graph);
    }
    let single = graph.cast(&scores, FLOAT);
    let name = if classes.is_some() { "scores" } else { "prediction" };
    graph.output(name, &single, FLOAT, Some(outputs));
    graph.0.name = "widemargin".into();
    if let Some(names) = subject.preparation.input_names() {
        graph.0.doc_string = format!("Columns of X: {names:?}");
    }
    graph.0.input.push(value_info("X", FLOAT, Some(subject.preparation.columns)));
    let file = proto::Model {
        ir_version: IR_VERSION,
        producer_name: "widemargin".into(),
        graph: Some(graph.0),
        opset_import: vec![proto::OperatorSet { version: OPERATOR_SET }],
    };
    Ok(file.encode_to_vec())
}

fn prepare(subject: &Subject<'_>, graph: &mut Graph) -> Result<String> {
    let mut rows = graph.cast("X", DOUBLE);
    if let Some(fills) = subject.fills()? {
        let blank = graph.node("IsNaN", &["X"], &[]);
        let fills = graph.doubles(&[fills.len()], fills);
        rows = graph.node("Where", &[&blank, &fills, &rows], &[]);
    }
    if let Some(maps) = subject.maps()? {
        rows = graph.with("Sub", &rows, maps.iter().map(|map| map.shift));
        rows = graph.with("Mul", &rows, maps.iter().map(|map| map.factor));
    }
    if let Some(pca) = &subject.preparation.pca {
        let shape = [subject.preparation.columns, pca.components()];
        rows = graph.times(&rows, shape, subject.loadings(pca)?);
        rows = graph.with("Sub", &rows, pca.offsets.iter().copied());
    }
    Ok(rows)
}

/// Each row's kernel value with each support vector.
fn kernel(
    subject: &Subject<'_>,
    support: &Support,
    rows: &str,
    graph: &mut Graph,
) -> Result<String> {
    let kernel = subject.model.params().kernel;
    let vectors = support.vectors();
    let gamma = kernel.gamma_value()?;
    let shape = [subject.model.features, support.count()];
    let mut values =
        subject.dense(shape[0], shape[1], |column, vector| vectors.get(vector, column))?;
    if kernel.kind == KernelKind::Rbf {
        // Distances are taken about the first vector, so that large offsets do not cancel them.
        let centre: Vec<f64> = values.iter().step_by(shape[1]).copied().collect();
        let mut squares = vec![0.0; shape[1]];
        for (column, middle) in values.chunks_mut(shape[1]).zip(&centre) {
            for (value, square) in column.iter_mut().zip(&mut squares) {
                *square += (*value - middle).powi(2);
                *value = -2.0 * (*value - middle);
            }
        }
        let rows = graph.with("Sub", rows, centre);
        let cross = graph.times(&rows, shape, values);
        let own = graph.node("Mul", &[&rows, &rows], &[]);
        let own = graph.times(&own, [shape[0], 1], vec![1.0; shape[0]]);
        let partial = graph.node("Add", &[&cross, &own], &[]);
        let distances = graph.with("Add", &partial, squares);
        let exponents = graph.with("Mul", &distances, [-gamma]);
        return Ok(graph.node("Exp", &[&exponents], &[]));
    }
    let products = graph.times(rows, shape, values);
    if kernel.kind == KernelKind::Linear {
        return Ok(products);
    }
    let scaled = graph.with("Mul", &products, [gamma]);
    let argument = graph.with("Add", &scaled, [kernel.coef0]);
    match kernel.kind {
        KernelKind::Polynomial => Ok(graph.with("Pow", &argument, [kernel.degree.into()])),
        KernelKind::Sigmoid => Ok(graph.node("Tanh", &[&argument], &[])),
        other => subject.refuse(Unexportable::Kernel(name_of(&KernelKind::NAMES, other))),
    }
}

/// A value for each class, the first of whose highest is the prediction.
fn ranks(
    subject: &Subject<'_>,
    classes: usize,
    scheme: Scheme,
    scores: &str,
    graph: &mut Graph,
) -> Result<String> {
    let model = subject.model;
    if scheme != Scheme::Pairs {
        let mut scores = scores.to_string();
        if let (Some(Calibration::Sigmoids(all)), true) =
            (model.calibration(), model.predicts_by_probability())
        {
            scores = graph.with("Mul", &scores, all.iter().map(|one| -one.a));
            scores = graph.with("Sub", &scores, all.iter().map(|one| one.b));
            scores = match (model.costs(), scheme) {
                ([], _) => scores,
                ([first, second], Scheme::Binary) => {
                    graph.with("Add", &scores, [(second / first).ln()])
                }
                (costs, _) => {
                    let shares = graph.node("Sigmoid", &[&scores], &[]);
                    graph.with("Mul", &shares, costs.iter().copied())
                }
            };
        }
        if scheme == Scheme::Binary {
            scores = graph.times(&scores, [1, 2], vec![0.0, 1.0]);
        }
        return Ok(scores);
    }
    let pairs: Vec<_> = pairs(classes).collect();
    let signs = subject.dense(pairs.len(), classes, |at, class| {
        f64::from(pairs[at].0 == class) - f64::from(pairs[at].1 == class)
    })?;
    let wins = graph.with("Greater", scores, [0.0]);
    let wins = graph.cast(&wins, DOUBLE);
    // A class starts with the votes of the pairs in which it is second, and loses those it loses.
    let gained = graph.times(&wins, [pairs.len(), classes], signs.clone());
    let votes = graph.with("Add", &gained, (0..classes).map(|class| class as f64));
    if model.params().compatibility != Compatibility::Native {
        return Ok(votes);
    }
    let margins = graph.times(scores, [pairs.len(), classes], signs);
    let sizes = graph.node("Abs", &[&margins], &[]);
    let sizes = graph.with("Add", &sizes, [1.0]);
    let squeezed = graph.node("Div", &[&margins, &sizes], &[]);
    let squeezed = graph.with("Div", &squeezed, [3.0]);
    Ok(graph.node("Add", &[&votes, &squeezed], &[]))
}

fn label(classes: &Classes, ranks: &str, graph: &mut Graph) {
    let winners = graph.node("ArgMax", &[ranks], &[("axis", 1), ("keepdims", 0)]);
    let (labels, element) = match classes {
        Classes::Integers(labels) => (graph.integers(labels.clone()), INT64),
        Classes::Booleans(labels) => {
            (graph.integers(labels.iter().map(|&label| label.into()).collect()), INT64)
        }
        Classes::Numbers(labels) if labels.iter().all(|&label| label as i64 as f64 == label) => {
            (graph.integers(labels.iter().map(|&label| label as i64).collect()), INT64)
        }
        Classes::Numbers(labels) => (graph.doubles(&[labels.len()], labels.clone()), DOUBLE),
        Classes::Text(labels) => {
            let texts =
                Tensor { data_type: STRING, string_data: labels.clone(), ..Tensor::default() };
            (graph.tensor(&[labels.len()], texts), STRING)
        }
    };
    let chosen = graph.node("Gather", &[&labels, &winners], &[]);
    graph.output("label", &chosen, element, None);
}

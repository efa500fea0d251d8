//! The part of ONNX's protobuf schema that an export uses, under its field numbers.

use prost::Message;

pub const FLOAT: i32 = 1;
pub const INT64: i32 = 7;
pub const STRING: i32 = 8;
pub const DOUBLE: i32 = 11;
/// The type of an attribute that holds one integer.
pub const INT_ATTRIBUTE: i32 = 2;

macro_rules! messages {
    ($($name:ident { $($field:ident: $kind:ty [$($attribute:tt)*],)* })*) => {$(
        #[derive(Clone, PartialEq, Message)]
        pub struct $name {
            $(#[prost($($attribute)*)] pub $field: $kind,)*
        }
    )*};
}

messages! {
    Model {
        ir_version: i64 [int64, tag = "1"],
        producer_name: String [string, tag = "2"],
        graph: Option<Graph> [message, optional, tag = "7"],
        opset_import: Vec<OperatorSet> [message, repeated, tag = "8"],
    }
    OperatorSet {
        version: i64 [int64, tag = "2"],
    }
    Graph {
        node: Vec<Node> [message, repeated, tag = "1"],
        name: String [string, tag = "2"],
        initializer: Vec<Tensor> [message, repeated, tag = "5"],
        doc_string: String [string, tag = "10"],
        input: Vec<ValueInfo> [message, repeated, tag = "11"],
        output: Vec<ValueInfo> [message, repeated, tag = "12"],
    }
    Node {
        input: Vec<String> [string, repeated, tag = "1"],
        output: Vec<String> [string, repeated, tag = "2"],
        op_type: String [string, tag = "4"],
        attribute: Vec<Attribute> [message, repeated, tag = "5"],
    }
    Attribute {
        name: String [string, tag = "1"],
        integer: Option<i64> [int64, optional, tag = "3"],
        kind: i32 [int32, tag = "20"],
    }
    Tensor {
        dims: Vec<i64> [int64, repeated, packed = "false", tag = "1"],
        data_type: i32 [int32, tag = "2"],
        string_data: Vec<String> [string, repeated, tag = "6"],
        int64_data: Vec<i64> [int64, repeated, tag = "7"],
        name: String [string, tag = "8"],
        double_data: Vec<f64> [double, repeated, tag = "10"],
    }
    ValueInfo {
        name: String [string, tag = "1"],
        kind: Option<Type> [message, optional, tag = "2"],
    }
    Type {
        tensor: Option<TensorType> [message, optional, tag = "1"],
    }
    TensorType {
        element: i32 [int32, tag = "1"],
        shape: Option<Shape> [message, optional, tag = "2"],
    }
    Shape {
        dim: Vec<Dimension> [message, repeated, tag = "1"],
    }
    Dimension {
        value: Option<i64> [int64, optional, tag = "1"],
        param: Option<String> [string, optional, tag = "2"],
    }
}

//! The command, as a script sees it.

use serde_json::Value;
use snapbox::cmd::{Command, OutputAssert};
use snapbox::str;

/// A folder to run the command in, with the file `rows.svm` of two overlapping classes.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let row = |at: i32| {
            format!(
                "{} 1:{:.3} 2:{:.3}\n",
                at % 2,
                f64::from(at).sin() + f64::from(at % 2),
                f64::from(3 * at).cos()
            )
        };
        folder.write("rows.svm", &(0..80).map(row).collect::<String>());
        folder
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    fn run(&self, line: &str) -> OutputAssert {
        Command::new(env!("CARGO_BIN_EXE_widemargin"))
            .current_dir(self.0.path())
            .args(line.split(' '))
            .assert()
    }

    fn json(&self, line: &str, code: i32) -> Value {
        serde_json::from_slice(&self.run(&format!("{line} --json")).code(code).get_output().stdout)
            .unwrap()
    }
}

#[test]
fn two_points_give_the_model_that_is_solved_by_hand() {
    let folder = Folder::new();
    folder.write("two.svm", "no 1:-1\nyes 1:1\n");
    folder.run("train two.svm --kernel linear -C 10").success().stdout_eq(str![[r#"
scaling          none
model            svc, kernel = linear, C = 10
task             classification of 2 classes: no, yes
data             2 rows; 1 features
fit              converged: KKT violation [..], objective -0.5, [..] iterations
support vectors  2 (100.00% of the rows); multipliers: 2 free, 0 at the bound
time             [..] s
saved            two.wm

"#]]);
    folder
        .run("predict two.wm two.svm --scores")
        .success()
        .stdout_eq("prediction,score\nno,-1\nyes,1\n");
}

#[test]
fn train_inspect_predict_and_evaluate_agree() {
    let folder = Folder::new();
    let trained = folder.json("train rows.svm --gamma 0.5 --class-weight 1=2", 0);
    let inspected = folder.json("inspect rows.wm", 0);
    for key in ["support_vectors", "gamma", "class_weight", "objective"] {
        assert!(!trained[key].is_null() && trained[key] == inspected[key], "{key}");
    }
    let predicted =
        String::from_utf8(folder.run("predict rows.wm rows.svm").get_output().stdout.clone())
            .unwrap();
    let right = predicted
        .lines()
        .skip(1)
        .enumerate()
        .filter(|(at, class)| *class == (at % 2).to_string())
        .count();
    assert_eq!(folder.json("evaluate rows.wm rows.svm", 0)["accuracy"], right as f64 / 80.0);
}

#[test]
fn bad_input_is_named_with_the_flag_that_mends_it_and_leaves_no_file() {
    let folder = Folder::new();
    for (text, options, message) in [
        ("", "--json", "[..]empty[..]"),
        ("1 1:1\n1 1:2\n", "--json", "bad: the data has only one class[..]"),
        ("1 1:1\n0 1:inf\n", "--json", "bad, line 2: \"1:inf\"[..]"),
        ("1 1:1\n0 1:2\n1 1:3\nl 1:1\n", "--json", "bad, line 4: the label \"l\"[..]"),
        ("1 1:1\n0 1:2\n", "-C -1", "C = -1 is out of range[..]"),
        ("1 1:1\n0 1:2\n", "-C 0,5", "C = 2 values needs --tune[..]"),
        ("1 1:1\n0 1:2\n", "--cv 5", "folds = 5 [..]"),
        ("1 1:1\n0 1:2\n", "--model nu-svc --nu nan", "nu = NaN [..]"),
        ("1 1:1\n0 1:2\n", "--penalty l1", "penalty = l1 is not a parameter of this model"),
        ("a,y\n1,p\n2,q\n", "--json", "[..]one of a, y; name it with --label"),
        ("a,y\n1/2/2020,p\n3/4/2020,q\n", "--label y", "[..]ambiguous date; give --dates dmy[..]"),
    ] {
        folder.write("bad", text);
        folder
            .run(&format!("train bad -o model.wm {options}"))
            .code(1)
            .stderr_eq(format!("error: {message}\n"));
        assert_eq!(folder.0.path().read_dir().unwrap().count(), 2);
    }
}

#[test]
fn bad_usage_and_not_converging_have_their_own_exit_codes() {
    let folder = Folder::new();
    folder.run("train rows.svm --kernel cubic").code(2);
    folder.run("train rows.svm --gamma wide").code(2);
    assert_eq!(folder.json("train rows.svm --time-limit 0", 3)["converged"], false);
    assert!(folder.json("inspect rows.wm", 0)["status"].as_str().unwrap().contains("time limit"));
}

#[test]
fn an_output_never_replaces_an_input() {
    let folder = Folder::new();
    std::fs::hard_link(folder.0.path().join("rows.svm"), folder.0.path().join("alias")).unwrap();
    folder.run("train rows.svm").success();
    for line in ["train rows.svm -o alias", "predict rows.wm rows.svm -o rows.wm"] {
        folder.run(line).code(1).stderr_eq("error: [..]would replace the input[..]\n");
    }
}

#[test]
fn tuning_returns_a_grids_best_or_the_best_so_far() {
    let folder = Folder::new();
    let tuning = &folder.json("train rows.svm --tune -C 0.1,10 --gamma 0.1,1,5", 0)["tuning"];
    let scores: Vec<f64> = tuning["trials"]
        .as_array()
        .unwrap()
        .iter()
        .map(|trial| trial["score"].as_f64().unwrap())
        .collect();
    assert_eq!(scores.len(), 6);
    assert_eq!(tuning["chosen"]["score"], scores.into_iter().fold(0.0, f64::max));
    assert_eq!(folder.json("train rows.svm --tune --time-limit 0", 3)["tuning"]["cut_short"], true);
}

#[test]
fn a_group_is_held_out_whole_and_is_no_feature() {
    // Each patient's rows are alike and share a label, and neighbouring patients differ in label.
    let folder = Folder::new();
    let row = |at: i32| {
        format!(
            "p{},{},{}\n",
            at / 6,
            f64::from(at / 6) + f64::from(at % 6) / 100.0,
            ["a", "b"][at as usize / 6 % 2]
        )
    };
    folder.write("visits.csv", &format!("patient,x,y\n{}", (0..120).map(row).collect::<String>()));
    let validated = |option: &str| {
        folder.json(
            &format!("train visits.csv --label y --gamma 100 -C 10 --cv 4 {option} patient"),
            0,
        )
    };
    assert_eq!(validated("--ignore")["cv_accuracy"], 1.0);
    let grouped = validated("--group");
    assert!(grouped["cv_accuracy"].as_f64().unwrap() < 0.5 && grouped["features"] == 1);
}

#[test]
fn a_stand_in_fails_in_the_originals_words() {
    let folder = Folder::new();
    folder.write("bad", "1 1:1\n0 1:x\n");
    folder
        .run("svm-train bad")
        .code(1)
        .stderr_eq("Wrong input format at line 2\nERROR: bad, line 2: [..]\n");
    folder.write("uneven", "1 1:1\n0 1:2\n0 1:3\n");
    folder
        .run("svm-train -s 1 -n 0.9 uneven")
        .code(1)
        .stderr_eq("ERROR: specified nu is infeasible[..]\n");
    folder.run("svm-train -z uneven").code(1).stdout_eq("Usage: svm-train [..]\n...\n");
}

"""A linear SVM on the standardised breast cancer data, beside scikit-learn's."""

import widemargin
from sklearn import svm
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

for name, SVC in (("widemargin", widemargin.SVC), ("scikit-learn", svm.SVC)):
    model = make_pipeline(StandardScaler(), SVC(kernel="linear", C=0.8)).fit(X_train, y_train)
    accuracy, vectors = model.score(X_test, y_test), len(model[-1].support_)
    print(f"{name:12}  accuracy {accuracy:.4f}  support vectors {vectors}")

"""Bins in front of three river models, each with the output it needs. Every row is tested, then learned."""

from river import datasets, evaluate, linear_model, metrics, naive_bayes, optim, tree

import streambin

models = {
    "naive Bayes on raw values": naive_bayes.GaussianNB(),
    "naive Bayes on the class counts": streambin.NaiveBayes(),
    "naive Bayes on one-hot bins": streambin.Discretizer(output="onehot") | naive_bayes.MultinomialNB(),
    "logistic regression on one-hot bins": (
        streambin.Discretizer(output="onehot") | linear_model.LogisticRegression(optim.SGD(0.1))
    ),
    "Hoeffding tree on centroids": streambin.Discretizer(output="centroid") | tree.HoeffdingTreeClassifier(),
}
scores = {
    name: evaluate.progressive_val_score(datasets.Phishing(), model, metrics.ROCAUC(n_thresholds=100)).get()
    for name, model in models.items()
}
print("AUC on river's Phishing data, where guessing gets 0.5:")
for name, score in scores.items():
    print(f"{score:.3f}  {name}")

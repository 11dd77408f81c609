"""Reads calls as JSON lines, [function, arguments...], and answers each with a list of numbers."""
import json
import sys
import time
import warnings

import numpy as np
import optuna
import sklearn
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from sklearn import datasets
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVR

warnings.simplefilter("ignore")
optuna.logging.set_verbosity(optuna.logging.ERROR)
sklearn.set_config(skip_parameter_validation=True)


def distribution(p):
    if p["Choices"]:
        return CategoricalDistribution(range(p["Choices"]))
    return (IntDistribution if p["Integer"] else FloatDistribution)(p["Low"], p["High"], log=p["Log"])


def start(sampler, params, seed):
    global study, space, asked
    study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed))
    space = {f"x{i:02}": distribution(p) for i, p in enumerate(params)}
    asked = None
    return []


def ask():
    global asked
    began = time.process_time()
    asked = study.ask(space)
    return [time.process_time() - began, *(asked.params[name] for name in space)]


def tell(values, loss):
    """Ends the trial that was asked for or, if there is none, adds one."""
    global asked
    if asked:
        study.tell(asked, float(loss))
    else:
        study.add_trial(optuna.trial.create_trial(params=dict(zip(space, values)), distributions=space, value=float(loss)))
    asked = None
    return []


def split(x, y, rows):
    return train_test_split(x, y, train_size=rows, random_state=0)


diabetes = split(*map(scale, datasets.load_diabetes(return_X_y=True)), 250)
cancer = split(*datasets.load_breast_cancer(return_X_y=True), 250)
pixels, labels = datasets.load_digits(return_X_y=True)
digits = split(pixels[:1000] / 16, labels[:1000], 400)


def log_loss(model, x, y):
    loss = -np.log(model.predict_proba(x)[np.arange(len(y)), y].clip(1e-15)).mean()
    return [loss] if np.isfinite(loss) else []


def svr(values):
    c, gamma, epsilon, kernel = values
    x, held_x, y, held_y = diabetes
    model = SVR(C=c, gamma=gamma, epsilon=epsilon, kernel=["rbf", "sigmoid"][kernel], max_iter=20000).fit(x, y)
    return [((model.predict(held_x) - held_y) ** 2).mean()]


def boosting(values):
    rate, trees, depth, rows, leaf, columns = values
    x, held_x, y, held_y = cancer
    model = GradientBoostingClassifier(learning_rate=rate, n_estimators=trees, max_depth=depth, subsample=float(rows),
                                       min_samples_leaf=leaf, max_features=float(columns), random_state=0)
    return log_loss(model.fit(x, y), held_x, held_y)


def new_network(values, **options):
    rate, decay, width, batch, momentum, activation, solver = values
    return MLPClassifier([width], ["relu", "tanh", "logistic"][activation], solver=["sgd", "adam"][solver], alpha=decay, batch_size=batch,
                         learning_rate_init=rate, momentum=momentum, beta_1=momentum, random_state=np.random.RandomState(0), **options)


def train(fit, **options):
    x, held_x, y, held_y = digits
    try:
        return log_loss(fit(x, y, **options), held_x, held_y)
    except ValueError as error:
        if "non-finite" in str(error):  # the weights overflowed
            return []
        raise


def network(values):
    return train(new_network(values, max_iter=8).fit)


def epoch(values, number):
    global in_training
    if number == 1:
        in_training = new_network(values)
    return train(in_training.partial_fit, classes=np.arange(10))


for line in sys.stdin:
    function, *arguments = json.loads(line)
    print(json.dumps(globals()[function](*arguments)), flush=True)

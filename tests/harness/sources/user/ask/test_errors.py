import random
import re

import pytest

from relbox.core.errors import RelboxError
from relbox.sources.user.ask.syntax import tables_named
from relbox.sources.user.ask.words import question_in_words

EACH = " FOR EACH customers.id"


@pytest.mark.parametrize(
    ("question", "word", "message"),
    [
        ("PREDICT SUM(order.amount, 0, 30)" + EACH, "order", "Did you mean 'orders'?"),
        ("PREDICT SUM(orders.amont, 0, 30)" + EACH, "amont", "Did you mean 'amount'?"),
        ("PREDICT SUMM(orders.amount, 0, 30)" + EACH, "SUMM", "Did you mean SUM?"),
        ("PREDCIT SUM(orders.amount, 0, 30)" + EACH, "PREDCIT", "Did you mean PREDICT?"),
        ("PREDICT SUM(orders.amount, 0, 30, dais)" + EACH, "dais", "Did you mean days?"),
        ("PREDICT SUM(amount, 0, 30)" + EACH, "amount", "TABLE.COLUMN"),
        ("PREDICT SUM(orders.amount, 30)" + EACH, ")", "a comma"),
        ("PREDICT SUM(orders.amount, 0, 30)", "", "ends where it needs"),
        ("PREDICT SUM(orders.amount, 30, 0)" + EACH, "SUM", "a later, finite end"),
        ("PREDICT SUM(orders.amount, -30, 0)" + EACH, "SUM", "must look into the future"),
        ("PREDICT SUM(orders.amount, -30, 30)" + EACH, "SUM", "Start this one at 0"),
        ("PREDICT SUM(orders.amount, 0, 200)" + EACH, "SUM", "too short"),
        ("PREDICT SUM(orders.carrier, 0, 30)" + EACH, "carrier", "needs a number"),
        ("PREDICT SUM(orders.*, 0, 30)" + EACH, "*", "Only COUNT"),
        ("PREDICT COUNT(orders.* WHERE orders.carrier = 7, 0, 30)" + EACH, "7", "Put it in quotes"),
        ("PREDICT COUNT(orders.* WHERE orders.placed > 'May', 0, 30)" + EACH, "'May'", "Expected a time"),
        ("PREDICT COUNT(orders.*, 0, 30)" + EACH + " WHERE MAX(orders.amount, 0, 9) > 1", "MAX", "by the past"),
        ("PREDICT COUNT(parcels.*, 0, 30) FOR EACH towns.id", "COUNT", "parcels.origin; parcels.goal"),
        ("PREDICT COUNT(orders.*, 0, 30) FOR EACH products.id", "COUNT", "No foreign keys lead"),
        ("PREDICT COUNT(orders.*, 0, 30) FOR EACH customers.joined", "joined", "primary or a foreign key"),
        ("PREDICT LIST_DISTINCT(orders.carrier, 0, 30)" + EACH, "carrier", "ranks a foreign key"),
        ("PREDICT orders.amount" + EACH, "orders", "Use an aggregate"),
        ("PREDICT products.price FOR EACH products.id", "products", "have no time"),
    ],
)
def test_an_error_points_at_the_word(store, question, word, message):
    first, line, marker = store.refusal(question).split("\n")
    assert message in first
    assert (line.strip(), line[marker.index("^") : len(marker)]) == (question, word)


def test_a_value_that_looks_like_sql_stays_a_value(store):
    question = "PREDICT COUNT(orders.* WHERE orders.carrier != '{}', 0, 30)" + EACH
    assert store.load(question.format("x'' OR true --")).train == store.load(question.format("x")).train


def test_huge_and_deep_questions_are_refused(store):
    assert "at most" in store.refusal("PREDICT " + "1 + " * 9000 + "1" + EACH)
    assert "nested too deeply" in store.refusal("PREDICT " + "NOT " * 400 + "orders.rating > 1 FOR EACH orders.id")


def random_question(draw):
    """Mostly sensible, and sometimes with a wrong type, window or table."""

    def column():
        usual = ["orders.amount", "orders.amount", "orders.rating", "lines.count", "lines.product", "orders.carrier"]
        return draw.choice([*usual * 3, "orders.placed", "orders.*", "customers.town", "products.price"])

    def aggregate(windows):
        functions = ["SUM", "AVG", "MIN", "MAX", "COUNT", "COUNT", "COUNT_DISTINCT", "FIRST", "LAST", "LIST_DISTINCT"]
        where = draw.choice(["", "", "", f" WHERE {column()} {test()}"])
        return f"{draw.choice(functions)}({column()}{where}, {draw.choice(windows)})"

    def test():
        return draw.choice([*["> 2", "IS NULL", "IN (1, 2)", "/ 0 < 1e9"] * 3, "LIKE 'p%'", ">= '2023-06-01'"])

    target = aggregate([*["0, 30", "7, 14", "0, 1, months"] * 3, "0, 99999, hours"])
    suffix = draw.choice(["", "", "", f" {test()}", f" {test()}", " RANK TOP 2", " CLASSIFY"])
    entity = draw.choice([*["customers.id"] * 6, "orders.id", "NEW orders", "lines.product"])
    if draw.random() < 0.15:
        target, entity = column(), "orders.id"
    where = draw.choice(["", "", "", f" WHERE {aggregate(['-INF, 0', '-9, -2, weeks'])} {test()}"])
    return f"PREDICT {target}{suffix} FOR EACH {entity}{where}"


def mangled(draw, question):
    words = re.findall(r"\w+|.", question)
    position = draw.randrange(len(words))
    words[position : position + draw.randrange(3)] = [draw.choice([*words, *"'\"`\\;{\n\0é😀\ud800", "--", "9" * 400])]
    return "".join(words)


def test_random_and_mangled_questions_give_a_task_or_a_clear_error(store):
    draw, tasks, errors = random.Random(0), 0, 0
    for attempt in range(120):
        question = mangled(draw, random_question(draw)) if attempt % 2 else random_question(draw)
        try:
            spec = store.spec(question)
            assert question_in_words(question, spec.entity_table).startswith("For each")
            if (tasks := tasks + 1) <= 6:
                store.load(question)
        except RelboxError as error:
            errors += 1
            assert not re.search(r"\w+ Error:", str(error)), question
    assert min(tasks, errors) > 15


def test_a_question_in_words():
    question = "PREDICT COUNT(orders.*, 0, 30) = 0 FOR EACH customers.id WHERE SUM(lines.count, -1, 0, years) > 5"
    assert tables_named(question) == {"orders", "customers", "lines"}
    assert question_in_words(question, "customers") == (
        "For each row of customers for which the total count of lines in the last year is above 5: "
        "the chance that the number of orders in the next 30 days is 0."
    )

from helpers import pipeline_of
from solpi import Call, Part, Reply, Result, Stage, User
from solpi.core.content import contents
from solpi.hosts.conversation.follower import Follower
from solpi.hosts.conversation.tree import Branch, Tree
from solpi.session.store import Session


class Counts(Stage):
    def on_result(self, part, ctx):
        ctx.remember({"seen": [*ctx.state.get("seen", []), part.text]})


def test_a_history_continues_its_longest_known_prefix():
    def history(*texts):
        rounds = [(Reply(calls=(Call("c", "t"),)), Result("c", (Part(text),))) for text in texts]
        return [User("Do the task."), *(item for pair in rounds for item in pair)]

    branch = Branch(Tree(Session()))
    follower = Follower(pipeline := pipeline_of(Counts(), session=branch), branch)
    for texts in ("abc", "ax", "abcd"):
        assert branch.save()
        follower.follow(history(*texts))
        assert list(contents(pipeline.request().items)) == list(contents(history(*texts)))
        assert pipeline.history.states["counts"]["seen"] == list(texts)

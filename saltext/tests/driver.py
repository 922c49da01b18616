"""A program that uses Salt's Python API: driver.py CONFIG ACTION JSON-ARGUMENTS."""

import json
import multiprocessing
import sys
import time

import salt.auth
import salt.client
import salt.config
import salt.runner
import salt.wheel

CONFIG = sys.argv[1]


def runners(*calls):
    functions = salt.runner.RunnerClient(salt.config.master_config(CONFIG)).functions
    return [functions[fun](*args, **kwargs) for fun, args, kwargs in calls]


def read_back(function):
    """Return the last JID of the function, and what each of Salt's runners says about it."""
    functions = salt.runner.RunnerClient(salt.config.master_config(CONFIG)).functions
    deadline = time.monotonic() + 120
    while not (jobs := functions["jobs.list_jobs"](search_function=function)):
        assert time.monotonic() < deadline, f"no job of {function}"
        time.sleep(0.5)
    jid = max(jobs)
    return jid, [
        functions["jobs.lookup_jid"](jid, missing=True),
        functions["jobs.list_job"](jid),
        functions["jobs.print_job"](jid),
        functions["jobs.last_run"](function=function),
        jobs[jid],
    ]


def crosstalk(minions, rounds):
    """Run jobs beside a process that floods the same minions, and report what came back."""
    context = multiprocessing.get_context("fork")
    stop, fired = context.Event(), context.Value("i", 0)

    def flood():
        client = salt.client.LocalClient(CONFIG)
        while not stop.is_set() and fired.value < 300:
            client.cmd("*", "test.echo", ["noise"])
            fired.value += 1

    noise = context.Process(target=flood)
    noise.start()
    client, results = salt.client.LocalClient(CONFIG), []
    # get_full_returns reads the cache and only then joins the bus. With any job
    # cache, it misses what arrives in between unless the client has joined already.
    client.event.connect_pub()
    try:
        for index in range(rounds):
            jid = client.cmd_async("*", "test.echo", [f"mine {index}"])
            # Begin to wait at once, after the first return, or after the last.
            deadline = time.monotonic() + 60
            while len(client.get_cache_returns(jid)) < (0, 1, len(minions))[index % 3]:
                assert time.monotonic() < deadline
                time.sleep(0.01)
            results.append(client.get_full_returns(jid, minions, 60))
    finally:
        stop.set()
        noise.join()
    return {"results": results, "noise": fired.value}


def eauth(password):
    """Use a password and then a token in each way that stores a job. Return the tokens."""
    opts = salt.config.master_config(CONFIG)
    login = {"eauth": "auto", "username": "alice", "password": password}
    token = salt.auth.Resolver(opts).mk_token(dict(login))["token"]
    for credentials in (login, {"token": token}):
        assert salt.client.LocalClient(CONFIG).cmd("db-01", "test.arg", ["eauth"], **credentials)
        assert salt.runner.RunnerClient(opts).cmd_sync({"fun": "test.arg", "arg": ["eauth"], **credentials})
        assert salt.wheel.WheelClient(opts).cmd_sync({"fun": "key.list_all", **credentials})
    return [
        token,
        salt.runner.RunnerClient(opts).cmd("auth.mk_token", kwarg=login, print_event=False)["token"],
    ]


def uncached(target, fun):
    client = salt.client.LocalClient(CONFIG)
    job = client.run_job(target, fun, listen=True, nocache=True)
    return job["jid"], next(filter(None, client.get_iter_returns(job["jid"], job["minions"])))


def full_returns(minions, text=None, jid=None):
    """Publish test.echo unless a JID is given, and wait for the job as a program does."""
    client = salt.client.LocalClient(CONFIG)
    client.event.connect_pub()
    jid = jid or client.cmd_async("*", "test.echo", [text])
    return jid, {minion: data["ret"] for minion, data in client.get_full_returns(jid, minions, 60).items()}


def every_wait(minion):
    """Wait for a job in each way that asks the job cache before it listens on the bus."""
    client = salt.client.LocalClient(CONFIG)
    answers = [client.cmd_full_return(minion, "test.echo", ["x"])]
    for wait in (client.get_full_returns, client.get_cli_returns, client.get_event_iter_returns):
        answer = wait(client.run_job(minion, "test.echo", ["x"], listen=True)["jid"], [minion], 60)
        answers.append(answer if isinstance(answer, dict) else next(filter(None, answer)))
    return [answer[minion]["ret"] for answer in answers]


def publish(target, fun, jid):
    return salt.client.LocalClient(CONFIG).run_job(target, fun, jid=jid)


def listed(minion, fun):
    """Run a function on a list of one. The salt command would split an id at its spaces."""
    return list(salt.client.LocalClient(CONFIG).cmd([minion], fun, tgt_type="list", timeout=3))


def returner(fun, *args):
    return salt.client.LocalClient(CONFIG).returners[f"ledger.{fun}"](*args)


def impatient(target, fun):
    return salt.client.LocalClient(CONFIG).cmd(target, fun, timeout=2, gather_job_timeout=2)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[2]](*json.loads(sys.argv[3]))))

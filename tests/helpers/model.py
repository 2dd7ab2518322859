"""The life of a source and its table as a seeded sequence of events, checked against plain sets of rows.

After each run the table holds what docs/reruns.md says, or the run had to stop and the table is as it was. The
loader's simulator tries far more histories. This one shows that a real server behaves as the simulator's does.
After each event, `verify` names exactly the days that differ from the source.
"""

import copy
import itertools
import json
import os
import random
import subprocess
import uuid
from dataclasses import dataclass, field

from cli import EXECUTABLE, FORCE, write_csv
from engines import IS_THOROUGH
from harness.clickhouse import Client
from relay import INSERT, Relay

SEEDS = range(int(os.environ.get("MODEL_SEEDS", 3 if IS_THOROUGH else 1)))
SUMS = ["--key", "day,id", "--sum", "n"]
REPLACE = ["--replace"]
# Other writers' ids are above it.
FOREIGN = 1_000_000
# The day of other writers' rows that the source never has.
OWN_DAY = 0


class Folder:
    """CSV files on disk."""

    def __init__(self, folder):
        self.folder, self.routes = folder, [[]]

    def address(self, key):
        return str(self.folder / key)

    def put(self, key, ids, is_reordered):
        step = -1 if is_reordered else 1
        write_csv(self.folder / key, ["id", "n", "hll"][::step], [[id, 1, "AgwAAA=="][::step] for id in ids])

    def remove(self, key):
        (self.folder / key).unlink()


class Bucket:
    """Parquet on S3, which the importer or the server reads."""

    def __init__(self, db, store):
        self.db, self.store, self.routes = db, store, [[], ["--on-server"]]

    def address(self, key):
        return f"s3://lake/{self.store.prefix}/{key}"

    def put(self, key, ids, is_reordered):
        columns = [f"arrayJoin({list(ids)})::Int64 AS id", "1::Int64 AS n", "unhex('020C010042342021') AS hll"]
        select = f"SELECT {', '.join(columns[:: -1 if is_reordered else 1])} FORMAT Parquet"
        self.store.put(f"{self.store.prefix}/{key}", self.db.raw(select, output_format_parquet_string_as_string=0))

    def remove(self, key):
        self.store.request("DELETE", f"{self.store.prefix}/{key}")


@dataclass
class Day:
    """What is known of a day in the table."""

    held: set = field(default_factory=set)
    foreign: set = field(default_factory=set)
    # The ids of each file as it was loaded, by its key. None if the rows have no load ids and were not adopted.
    files: dict | None = field(default_factory=dict)
    is_adopted: bool = False

    @property
    def loaded(self):
        return self.held if self.files is None else set().union(*self.files.values())


class Model:
    """`storage` is the table that has the parts, with any ON CLUSTER. `others` are more ways to reach the table."""

    def __init__(self, db, files, seed, options=(), *, storage="t", others=(), crash=None, without=()):
        self.db, self.files, self.storage, self.urls, self.crash = db, files, storage, [db.url, *others], crash
        self.random, self.numbers = random.Random(seed), itertools.count(1)
        self.options, self.is_roll_up = ["--hll", "hll", *options], "--key" in options
        self.name, self.cluster, self.root = "t", storage.partition(" ")[2], "a"
        self.source, self.table, self.backup = {}, {}, None
        self.without = {*without, *["restart"] * (not crash)}

    def run(self):
        """Each event happens at least once, in any order."""
        of_source = ["new_day", "late_file", "compact", "rewrite", "lose_file", "lose_day", "move"]
        of_table = ["foreign", "delete", "drop", "truncate", "rename", "copy", "save", "restore", "restart"]
        of_runs = ["race", "late_insert", "other_file", "wrong_key", *["kill"] * 4]
        events = [name for name in [*of_source * 2, *of_table, "foreign", *of_runs] if name not in self.without]
        for _ in range(3):
            self.new_day()
        self.load([])
        for name in self.random.sample(events, len(events)):
            print(name)
            getattr(self, name)()
            self.check()
            self.check_verify()
            if self.random.random() < 0.5:
                self.load(self.flags())
        self.load([*FORCE, "--delete"])
        self.check_verify()
        assert {day: it.held for day, it in self.table.items() if it.held} == {
            day: self.rows_of(day) for day in self.source
        }

    # The source changes.

    def rows_of(self, day):
        return set().union(*self.source[day].values())

    def some_day(self):
        return self.random.choice(sorted(self.source))

    def is_comparable(self, day):
        """Whether the table's rows could show that the day is unchanged, once its files have been rewritten."""
        state = self.table.get(day, Day())
        return state.held == state.loaded and not (self.is_roll_up and state.foreign)

    def days_as_loaded(self):
        """Those whose files have not changed since, so that the ledger alone shows that they are unchanged."""
        return [day for day, it in self.table.items() if it.files and it.files == self.source.get(day)]

    def fresh_ids(self):
        return {next(self.numbers) for _ in range(self.random.randint(4, 6))}

    def put(self, day, ids, key=None):
        key = key or f"{self.root}/day={day}/f{next(self.numbers)}"
        self.files.put(key, self.random.sample(sorted(ids), len(ids)), self.random.random() < 0.3)
        self.source.setdefault(day, {})[key] = ids

    def remove(self, day, keys=None):
        for key in list(keys or self.source[day]):
            self.files.remove(key)
            del self.source[day][key]

    def new_day(self):
        day = next(self.numbers)
        for _ in range(self.random.randint(1, 2)):
            self.put(day, self.fresh_ids())

    def late_file(self):
        self.put(self.some_day(), self.fresh_ids())

    def compact(self, day=None):
        day = day or self.some_day()
        if not self.is_comparable(day):
            self.load(FORCE)
        ids = self.rows_of(day)
        self.remove(day)
        self.put(day, ids)

    def rewrite(self):
        day = self.some_day()
        key, ids = self.random.choice(sorted(self.source[day].items()))
        if self.random.random() < 0.5:
            self.remove(day, [key])
            key = None
        self.put(day, set(sorted(ids)[2:]) | self.fresh_ids(), key)

    def lose_file(self):
        day = self.some_day()
        if len(self.source[day]) > 1:
            self.remove(day, [self.random.choice(sorted(self.source[day]))])

    def lose_day(self):
        self.new_day()
        day = self.some_day()
        self.remove(day)
        del self.source[day]

    def move(self):
        """What left the old folder has not left the new one, so that is settled first."""
        self.load([*FORCE, "--delete"])
        self.root, self.backup = f"a{next(self.numbers)}", None
        for day in self.source:
            self.compact(day)
        assert self.load([])["rows_added"] == 0

    # The table changes.

    def sql(self, statement, client=None):
        print(" ", statement)
        (client or self.db).raw(statement, mutations_sync=2, alter_sync=2, distributed_foreground_insert=1)

    @property
    def parts(self):
        return self.storage if self.cluster else self.name

    def foreign(self):
        """In any other day of the source, the rows would be in doubt."""
        whole = [day for day in self.days_as_loaded() if self.table[day].held == self.table[day].loaded]
        day = self.random.choice([OWN_DAY, *(day for day in whole if not self.table[day].is_adopted)])
        id = FOREIGN + next(self.numbers)
        self.sql(f"INSERT INTO {self.name} (day, id, n) VALUES ({day}, {id}, 1)")
        self.table.setdefault(day, Day()).foreign.add(id)

    def delete(self):
        days = [day for day in self.days_as_loaded() if not self.table[day].foreign]
        number, start = self.random.randrange(3), self.random.choice(["DELETE FROM {}", "ALTER TABLE {} DELETE"])
        condition = f"id % 3 = {number} AND id < {FOREIGN} AND has({days}, day)"
        # A part that 25.8 has restored keeps its mutation number, and is passed over until new mutations exceed it.
        while self.db.value(f"SELECT count() FROM {self.name} WHERE {condition}"):
            self.sql(f"{start.format(self.parts)} WHERE {condition}")
        for day in days:
            self.table[day].held = {id for id in self.table[day].held if id % 3 != number}

    def drop(self):
        day = self.random.choice(self.days_as_loaded() or [OWN_DAY])
        self.sql(f"ALTER TABLE {self.parts} DROP PARTITION {day}")
        if day in self.table:
            self.table[day].held, self.table[day].foreign = set(), set()

    def truncate(self):
        self.sql(f"TRUNCATE TABLE {self.parts}")
        if self.crash:
            self.restart()
        self.table = {}
        self.foreign()
        self.backup = None
        self.load([])

    def restart(self):
        self.crash()

    def rename(self):
        old, self.name, self.backup = self.name, f"t{next(self.numbers)}", None
        self.sql(f"RENAME TABLE {old} TO {self.name} {self.cluster}")

    def copy(self):
        self.sql(f"CREATE TABLE copy AS {self.name}")
        self.sql(f"INSERT INTO copy SELECT * FROM {self.name}")
        self.sql(f"EXCHANGE TABLES copy AND {self.name}")
        self.sql("DROP TABLE copy SYNC")
        rows = {day: it.held | it.foreign for day, it in self.table.items()}
        self.table = {day: Day(held, files=None, is_adopted=True) for day, held in rows.items() if held}
        self.backup = None
        self.load([])
        self.load([*FORCE, "--delete"])
        self.sql(f"DELETE FROM {self.name} WHERE NOT has({list(self.source)}, day)")
        self.table = {day: it for day, it in self.table.items() if day in self.source}

    def save(self):
        self.load(FORCE)
        self.backup = (f"File('{uuid.uuid4()}')", copy.deepcopy(self.table))
        self.sql(f"BACKUP DATABASE {self.db.settings['database']} {self.cluster} TO {self.backup[0]}")

    def restore(self):
        """The table alone, if the backup only lacks rows, and else the table with its ledger."""
        self.load(FORCE)
        if self.backup is None or self.backup[1] == self.table:
            self.save()
            self.new_day()
            self.load([])
        (place, old), database = self.backup, self.db.settings["database"]
        has_grown = all(it == self.table.get(day) for day, it in old.items()) and any(it.held for it in old.values())
        what = f"TABLE {database}.{self.parts}" if has_grown else f"DATABASE {database} {self.cluster}"
        self.sql(f"DROP {what} SYNC", Client(self.db.url))
        self.sql(f"RESTORE {what} FROM {place}", Client(self.db.url))
        lost = {day: Day(files=it.files) for day, it in self.table.items()} if has_grown else {}
        self.table, self.backup = lost | old, None
        # Until then, a mutation passes over the restored parts.
        for url in self.urls:
            for statement in "DETACH TABLE {} SYNC", "ATTACH TABLE {}":
                self.sql(statement.format(f"{database}.{self.parts.split()[0]}"), Client(url))

    # Runs, and what they should do.

    def flags(self):
        return self.random.choice([[], [], REPLACE, REPLACE, [*REPLACE, "--delete"], FORCE])

    def command(self, flags, source=None, url=None):
        where = ["--url", url or self.random.choice(self.urls), "--database", self.db.settings["database"]]
        route = self.random.choice(self.files.routes) if "--on-server" not in flags and url is None else []
        source = self.files.address(source or self.root)
        return [EXECUTABLE, "import", source, *self.options, *flags, *route, *where, "--table", self.name, "--json"]

    def start(self, command):
        print(" ", *command[2:])
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    def expect(self, flags):
        """The table after a run, and whether the run must stop instead."""
        table, is_forced = copy.deepcopy(self.table), "--force" in flags
        if not any(it.held for it in table.values()):
            table = {day: Day(foreign=it.foreign) for day, it in table.items()}
        loaded_days = [day for day, it in table.items() if it.held and it.files]
        deleted_days = [day for day in loaded_days if day not in self.source and "--delete" in flags]
        must_stop = len(deleted_days) * 2 > len(loaded_days) and not is_forced
        for day in {*table, *self.source}:
            state, files = table.setdefault(day, Day()), self.source.get(day, {})
            rows, loaded = set().union(*files.values()), state.loaded
            is_short, is_mixed = state.held != loaded, self.is_roll_up and state.foreign
            has_only_grown = state.files is not None and state.files.items() <= files.items()
            if is_forced:
                is_replaced = files and state.held and (rows != state.held or is_mixed) or files and is_short
            else:
                is_replaced = files and not has_only_grown and rows != loaded
            if is_replaced or day in deleted_days:
                is_large_loss = len(loaded) >= 20 and len(rows) * 2 < len(loaded)
                needs_force = state.is_adopted or is_mixed or is_replaced and (is_short or is_large_loss)
                must_stop |= bool("--replace" not in flags or needs_force and not is_forced)
                table[day] = Day(rows, set() if self.is_roll_up else state.foreign, dict(files))
            elif files:
                state.held |= rows - loaded
                state.files = dict(files)
            elif "--delete" in flags and not state.held:
                table[day] = Day(foreign=state.foreign)
        return table, must_stop

    def stored(self):
        if len(self.urls) > 1:
            self.db.raw(f"SYSTEM SYNC REPLICA {self.cluster} {self.db.settings['database']}.{self.parts.split()[0]}")
        return {(day, id): n for day, id, n in self.db.rows(f"SELECT day, id, sum(n) FROM {self.name} GROUP BY 1, 2")}

    def check(self):
        assert self.stored() == {(day, id): 1 for day, it in self.table.items() for id in it.held | it.foreign}

    def check_verify(self):
        held = {day: it.held | it.foreign for day, it in self.table.items()}
        source = {day: self.rows_of(day) for day in self.source}
        assert self.verified() == {day for day in {*held, *source} if held.get(day, set()) != source.get(day, set())}

    def verified(self):
        """The days that `verify` finds to differ."""
        done = self.start([EXECUTABLE, "verify", *self.command([])[2:]])
        assert done.stdout, done.stderr
        days = {int(it["day"].removeprefix("day=")) for it in json.loads(done.stdout)["differences"]}
        assert done.returncode == bool(days)
        return days

    def load(self, flags, was_cut_off=False):
        """Returns the summary, unless the run stopped."""
        (table, must_stop), command = self.expect(flags), self.command(flags)
        plan = self.start([*command, "--dry-run"]) if self.table and self.random.random() < 0.3 else None
        if plan and "no copy of the ledger" in plan.stderr:
            server = Client(command[command.index("--url") + 1], **self.db.settings)
            assert plan.returncode == 1 and server.rows("SHOW TABLES LIKE '%ledger%'") == []
            plan = None
        if plan and not was_cut_off:
            self.check()
        done = self.start(command)
        print(done.stderr)
        assert plan is None or plan.returncode == done.returncode, plan.stderr
        if done.returncode:
            assert done.returncode == 1 and "nothing was written" in done.stderr and must_stop
            return self.check()
        assert not must_stop
        summary, self.table = json.loads(done.stdout), table
        self.check()
        assert summary["rows"] == sum(len(self.rows_of(day)) for day in self.source)
        assert summary["rows_removed"] == sum(len(self.rows_of(day) - table[day].held) for day in self.source)
        for key in ["days_added", "days_replaced", "days_deleted"] if plan else []:
            assert json.loads(plan.stdout)[key] == summary[key]
        assert self.db.rows("SHOW TABLES LIKE '%stage%'") == [] or len(self.urls) > 1
        return summary

    def race(self):
        self.load(FORCE)
        self.new_day()
        copies = [subprocess.Popen(self.command([]), stdout=subprocess.PIPE) for _ in range(2)]
        added = sorted(json.loads(it.communicate()[0])["rows_added"] for it in copies)
        assert added == [0, len(self.rows_of(max(self.source)))]
        self.table = self.expect([])[0]

    def cut_off(self, flags, marker, count, moment, kills_server=False):
        print(" ", flags, marker, count, moment, "server" if kills_server else "importer")
        with Relay(self.db.url, count, moment, self.crash if kills_server else lambda: run.kill(), marker) as relay:
            run = subprocess.Popen(self.command([*flags, "--retries", "0"], url=relay.url), stdout=subprocess.DEVNULL)
            run.wait()
        relay.wait_for_server()
        assert relay.tripped and run.returncode != 0, "nothing was killed"
        return relay

    def kill(self):
        """Kills the importer or the server at one of a run's writes, and then runs the same command again."""
        self.load(FORCE)
        flags, changes = self.random.choice([
            ([], [self.new_day, self.late_file]),
            ([*FORCE, "--delete"], [self.rewrite, self.rewrite, self.lose_day]),
        ])  # fmt: skip
        for change in changes:
            change()
        flags = flags + self.random.choice(self.files.routes)
        rows = b", _load)" if "--on-server" in flags else INSERT
        marker, count = self.random.choice([
            (rows, 1), (rows, 1), (b"%28kind", self.random.randint(2, 4)),
            *[(b"PARTITION ID", 1)] * 3 * bool("--replace" in flags),
        ])  # fmt: skip
        before, after = self.stored(), self.expect(flags)[0]
        moment, kills_server = self.random.choice(["sending", "sent", "answering"]), self.random.random() < 0.3
        self.cut_off(flags, marker, count, moment, kills_server and self.crash)
        now = self.stored()
        assert all((day, id) in before or id in after[day].held for day, id in now)
        # A server that is killed just after a swap may bring the old parts back, until the next run.
        assert max(now.values(), default=1) == 1 or kills_server and marker == b"PARTITION ID"
        assert "--replace" in flags or before.keys() <= now.keys()
        self.load(flags, was_cut_off=True)

    def late_insert(self):
        self.load(FORCE)
        self.new_day()
        relay = self.cut_off([], INSERT, 1, "instead")
        self.load([])
        relay.deliver_late()
        assert max(self.stored().values()) == 2 and max(self.source) in self.verified()
        if self.is_roll_up:
            assert "add --replace" in self.start(self.command([])).stderr
        assert self.start(self.command(REPLACE if self.is_roll_up else [])).returncode == 0

    def other_file(self):
        """Another file has other rows for a day."""
        self.load(FORCE)
        self.new_day()
        self.load([])
        day, ids, folder = max(self.source), self.fresh_ids(), f"b{next(self.numbers)}"
        self.files.put(f"{folder}/day={day}/f", ids, False)
        for flags, status, held in [([], 1, set()), (["--append"], 0, ids), (["--append"], 0, ids)]:
            assert self.start(self.command(flags, folder)).returncode == status
            self.table[day].held = self.rows_of(day) | held
            self.check()
        self.table[day].held = self.fresh_ids()
        self.files.put(f"{folder}/day={day}/f", self.table[day].held, False)
        assert "only a part of them" in self.start(self.command(REPLACE, folder)).stderr
        assert self.start(self.command([*REPLACE, "--days", str(day)], folder)).returncode == 0
        self.table[day].files = {folder: set(self.table[day].held)}
        self.check()
        self.load(FORCE)

    def wrong_key(self):
        if self.is_roll_up:
            command = [{"day,id": "id"}.get(part, part) for part in self.command(self.flags())]
            assert "merges rows by its sorting key" in self.start(command).stderr

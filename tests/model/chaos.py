"""Random jobs and faults, which come for a given time and then stop."""

from model.work import SERVICE, Work


class Chaos:
    def __init__(self, world, seconds):
        self.world, self.random, self.end = world, world.random, world.now + seconds

    def every(self, seconds, event):
        def strike():
            if self.world.now < self.end:
                event()
                self.every(seconds, event)

        self.world.after(self.random.expovariate(1 / seconds), strike)

    def any_host(self):
        return self.random.choice(list(self.world))

    def jobs(self, longest=300):
        """Keep about half of the hosts busy."""

        def arrive(host):
            if host.takes_jobs and not host.jobs:
                host.start_job(self.random.uniform(5, longest), ignores_sigterm=self.random.random() < 0.2)

        for host in self.world:
            self.every(longest / 2, lambda host=host: arrive(host))
            if self.random.random() < 0.5:
                arrive(host)
            if host.node:
                self.every(longest / 5, host.node.heartbeat)
                host.node.job_races_cordon = self.random.random() < 0.2
                if self.random.random() < 0.3:
                    Work(host, SERVICE, protected_until=self.world.now + self.random.uniform(-longest, longest))

    def power_cuts(self, seconds):
        self.every(seconds, lambda: self.any_host().cut_power())

    def while_down(self, seconds, fault):
        self.every(seconds, lambda: [fault(host) for host in self.world if not host.up])

    def outages(self, seconds):
        def begin():
            self.world.api.away_until = self.world.now + self.random.choice([1, 10, 200])

        if self.world.api:
            self.every(seconds, begin)

    def stalls(self, chance):
        """Any call can hang for longer than a lease lasts."""
        self.world.stall_chance = chance
        self.world.after(self.end - self.world.now, lambda: setattr(self.world, "stall_chance", 0))

    def runs(self, seconds, start, overlapping):
        """Start runs and kill them. If they may overlap, a killed run's workers may also live on."""

        def alive():
            return [each for each in self.world.plays if not each.is_over]

        def kill():
            if plays := alive():
                self.random.choice(plays).kill(workers_too=not overlapping or self.random.random() < 0.3)

        start()
        self.every(seconds, lambda: len(alive()) < (3 if overlapping else 1) and start())
        self.every(2 * seconds, kill)

    def wait(self):
        self.world.sleep(self.end - self.world.now)

package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The defaults that -quick shortens.
const (
	fullDuration = 10 * time.Second
	fullWarmup   = 2 * time.Second
	fullBacklog  = 1_000_000
)

type options struct {
	suite           suite
	quick           bool
	servers, phases []string
	rounds          int
	duration        time.Duration
	warmup          time.Duration
	backlog         int64
	scratch         string
	diskGB          int64
	profileDir      string
	plotPath        string
	gantryPath      string
	releasePath     string
	soak            time.Duration

	topics, groups, spread, million int // of the scale suite
	partitions                      int // of the Kafka suite's wide topic
	stalledPercent                  int // of the stalled suite's sizes

	apacheLimit    time.Duration
	apacheWarmup   time.Duration
	apacheHeapMiB  int
	apacheSettings []string
}

func parseOptions(args []string) (options, error) {
	o := options{suite: speedSuite, servers: []string{gantry, release, cluster, balanced, apache, apacheCluster, kafka, nats, floor}}
	for _, p := range allPhases {
		o.phases = append(o.phases, p.name)
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.Func("suite", "the `name` of what to measure: speed (the default), headline, soak, scale, delivery, cluster, kafka or stalled", func(name string) error {
		var known bool
		o.suite, known = suites[name]
		if !known {
			return errors.New("want speed, headline, soak, scale, delivery, cluster, kafka or stalled")
		}
		return nil
	})
	flags.BoolVar(&o.quick, "quick", false, "run the headline suite in about eight minutes, with shorter periods and a smaller backlog")
	subsetFlag(flags, &o.servers, "only", "the servers to run")
	subsetFlag(flags, &o.phases, "phases", "the phases to run")
	flags.IntVar(&o.rounds, "rounds", 1, "how often to run everything; the table gives medians")
	flags.DurationVar(&o.duration, "duration", fullDuration, "how long sends, and then reads, are measured")
	flags.DurationVar(&o.warmup, "warmup", fullWarmup, "unmeasured sends before the measured ones; reads get half as long")
	flags.Int64Var(&o.backlog, "backlog", fullBacklog, "how many `messages` the backlog holds")
	flags.IntVar(&o.topics, "topics", 100_000, "how many topics the scale suite creates")
	flags.IntVar(&o.groups, "groups", 10_000, "how many groups the scale suite creates")
	flags.IntVar(&o.spread, "spread", 5_000, "how many `topics` the scale suite spreads its sends over, at most")
	flags.IntVar(&o.million, "million", 1_000_000, "how many `topics` the scale suite's million phase creates")
	flags.IntVar(&o.partitions, "partitions", 5_000, "how many partitions the Kafka suite's wide phase writes to")
	flags.IntVar(&o.stalledPercent, "stalled", 100, "the `percent` of its connections and queues that the stalled suite uses")
	flags.StringVar(&o.gantryPath, "gantry", "", "measure this Gantry `binary`, and not a build of the checkout")
	flags.StringVar(&o.releasePath, "release", "", "judge the scale suite's restarts against this `binary`, a build of release fa0b7d3")
	flags.StringVar(&o.scratch, "scratch", os.TempDir(), "a `folder` on the disk to measure")
	flags.Int64Var(&o.diskGB, "disk", 24, "the most `GB` that a server may be sent")
	flags.StringVar(&o.profileDir, "cpuprofile", "", "save Gantry's CPU profiles of sends and reads in this `folder`")
	flags.StringVar(&o.plotPath, "plot", "", "draw the comparisons in this SVG `file`")
	flags.DurationVar(&o.soak, "soak", 20*time.Minute, "how long the soak lasts")
	flags.DurationVar(&o.apacheLimit, "apache-limit", 2*time.Minute, "how long Apache may take to create topics; groups get half as long")
	flags.DurationVar(&o.apacheWarmup, "apache-warmup", 0, "-warmup for Apache, whose JVM must compile first (default 90s, and 15s for Kafka)")
	flags.IntVar(&o.apacheHeapMiB, "apache-heap", 0, "the Apache broker's heap in `MiB` (default a third of memory, up to its stock 8192; for Kafka, its stock 1024); three replicas share it")
	flags.Func("apache-set", "add `key=value` to Apache's broker.conf or Kafka's server.properties; may be repeated", func(setting string) error {
		if !strings.Contains(setting, "=") {
			return errors.New("want key=value")
		}
		o.apacheSettings = append(o.apacheSettings, setting)
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return o, err
	}

	if o.quick {
		if err := o.shorten(flags); err != nil {
			return o, err
		}
	}

	// Builds run in the checkout's top directory, wherever this command was started.
	var err error
	o.scratch, err = filepath.Abs(o.scratch)
	for _, path := range []*string{&o.gantryPath, &o.releasePath} {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	if err != nil {
		return o, err
	}
	if o.releasePath == "" {
		if slices.Equal(o.servers, []string{release}) {
			return o, errors.New("-only release needs -release")
		}
		o.servers = slices.DeleteFunc(o.servers, func(name string) bool { return name == release })
	}

	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.rounds < 1 || o.backlog < 1 || o.diskGB < 1 || o.duration <= 0 || o.warmup <= 0 || o.apacheWarmup < 0:
		return o, errors.New("-rounds, -backlog, -disk, -duration and the warm-ups must be above zero")
	case min(o.topics, o.groups, o.spread, o.million) < 1 || max(o.topics, o.groups, o.million) > maxNumbered || o.apacheLimit < time.Millisecond:
		return o, fmt.Errorf("-topics, -groups, -spread and -million must be from 1 to %d, and -apache-limit at least 1ms", maxNumbered)
	case o.soak < soakStretches*time.Second:
		return o, fmt.Errorf("-soak must be at least %ds", soakStretches)
	case o.stalledPercent < 1 || o.stalledPercent > 100:
		return o, errors.New("-stalled must be from 1 to 100")
	case o.partitions < connections:
		return o, fmt.Errorf("-partitions must be at least %d, one for each client", connections)
	case o.backlog > o.maxMessages()/10:
		return o, fmt.Errorf("ten times a backlog of %d does not fit in %d GB: lower -backlog or raise -disk", o.backlog, o.diskGB)
	case len(o.steps()) == 0:
		return o, errors.New("none of those servers has any of those phases in this suite")
	}
	return o, nil
}

// shorten applies -quick to the flags that were not given.
func (o *options) shorten(flags *flag.FlagSet) error {
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	if given["suite"] {
		return errors.New("-quick runs the headline suite, and takes no -suite")
	}
	o.suite = headlineSuite
	if !given["duration"] {
		o.duration = quickDuration
	}
	if !given["warmup"] {
		o.warmup = quickWarmup
	}
	if !given["backlog"] {
		o.backlog = quickBacklog
	}
	return nil
}

// subsetFlag defines a flag that narrows list to some of its elements.
func subsetFlag(flags *flag.FlagSet, list *[]string, name, usage string) {
	all := *list
	flags.Func(name, usage+": a `list` out of "+strings.Join(all, ","), func(value string) error {
		*list = strings.Split(value, ",")
		for _, element := range *list {
			if !slices.Contains(all, element) {
				return fmt.Errorf("%q is not one of %s", element, strings.Join(all, ", "))
			}
		}
		return nil
	})
}

// steps returns the part of a round that was asked for.
func (o options) steps() []step {
	var steps []step
	for _, s := range o.suite.round {
		s.phases = slices.DeleteFunc(slices.Clone(s.phases), func(p phase) bool { return !slices.Contains(o.phases, p.name) })
		if len(s.phases) > 0 && slices.Contains(o.servers, s.setup.server) {
			steps = append(steps, s)
		}
	}
	return steps
}

package main

import "github.com/gantrymq/gantry/internal/simtest/history"

// A mutation is a bug that is put in on purpose, by replacing text that occurs once in a file.
type mutation struct {
	name     string
	file     string // from the root of the module
	old, new string
	// caughtAs is a part of the failure that the simulator must report, so that no other failure passes for it.
	caughtAs history.Kind
	faults   string // those that show the bug soonest, as -faults takes them
}

var mutations = []mutation{
	{
		"acknowledge-before-sync", "internal/replica/ready.go",
		"async := r.cfg.Async && r.hasNoPeers() && !changesMembers", "async := !changesMembers",
		history.Collision, "power-loss-of-all",
	},
	{
		"trust-the-page-cache-after-a-failed-sync", "internal/replica/commitlog/tail.go",
		"if end <= rec.syncedTo {", "if end >= 0 {",
		history.Lost, "failed-syncs",
	},
	{
		"deliver-timer-early", "internal/broker/produce/scheduled.go",
		"return h.DeliverAt.UnixMilli(), nil", "return h.DeliverAt.UnixMilli() - 100, nil",
		history.Early, "",
	},
	{
		"deliver-rollback", "internal/broker/delayed/transactions.go",
		"case !d.Commit:", "case false:",
		history.Forbidden, "",
	},
	{
		"skip-idempotence-check", "internal/store/producer_state.go",
		"case r.Producer == 0 || len(p.batches) == 0 && !mustBeginAtZero:", "case true:",
		history.Duplicate, "lose-answers",
	},
	{
		"skip-checksum-of-record", "internal/command/command.go",
		"if crc32.Checksum(b[8:n], castagnoli) != binary.LittleEndian.Uint32(b[4:]) {", "if false {",
		history.Changed, "flip-only-copy,flip-in-every-replica",
	},
	{
		"answer-offsets-as-deposed-leader", "internal/broker/group/offsets.go",
		"if err := gm.verifyLeader(); err != nil {\n\t\treturn 0, false, err\n\t}\n\tstate, err := gm.store.Queue(id)", "state, err := gm.store.Queue(id)",
		history.WentBack, "transfer,isolate",
	},
	{
		"forget-locks-at-failover", "internal/broker/group/queue_locks.go",
		"{ g.grantLock(q.QueueID, holder) }", "{ _ = holder }",
		history.TwoHolders, "kill,transfer",
	},
	{
		"shrink-without-waiting", "internal/controller/resize.go",
		"case !phaseIsOver(s, justStarted):", "case !phaseIsOver(s, justStarted) && s.Phase != meta.Draining:",
		history.Undelivered, "",
	},
	{
		"take-overtaken-change-for-made", "internal/catalog/proposal.go",
		"p.outcome <- errOvertaken", "p.outcome <- nil",
		history.NotLinearizable, "",
	},
}

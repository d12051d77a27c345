package query

import (
	"slices"

	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/store"
)

// A scan reads ahead by up to this much. It starts with less, since a page may soon be full.
const maxScanEntries, maxScanBytes = 1024, 256 << 10

// Scan visits the messages in a range, only those with the tag if one is given, until visit returns false or
// the budget is spent. The visitor may keep them. It reports whether none is left.
func (v *View) Scan(r store.Range, tag string, budget *SearchBudget, visit func(Delivery) (more bool)) (done bool, _ error) {
	merged, err := v.merge(r)
	if err != nil {
		return false, err
	}
	hash := message.HashTag([]byte(tag))
	var window, wanted []store.MessageInfo
	var lastWanted, lastRead store.MessageInfo
	for size := 16; merged.More(); size = min(2*size, maxScanEntries) {
		window, wanted = window[:0], wanted[:0]
		for bytes := 0; merged.More() && len(window) < size && bytes < maxScanBytes; {
			info, err := merged.Next()
			if err != nil {
				return false, err
			}
			window = append(window, info)
			if tag == "" || info.TagHash == hash {
				wanted = append(wanted, info)
				bytes, lastWanted = bytes+info.CostAfter(&lastWanted), info
			}
		}
		records, err := loadRecords(merged, wanted, r.Backwards)
		if err != nil {
			return false, err
		}
		for i, info := range window {
			budget.Spent = budget.Left <= 0
			if budget.Spent {
				return false, nil
			}
			budget.Left -= entryCost
			budget.Scanned++
			budget.Reached = TimedRef{Ref: info.Ref, StoredAt: info.StoredAt}
			if tag != "" && info.TagHash != hash {
				continue
			}
			record := records[0]
			records = records[1:]
			budget.Left, lastRead = budget.Left-recordCost-info.CostAfter(&lastRead), info
			matches := record != nil && (tag == "" || string(record.Tag()) == tag)
			if matches && !visit(v.reader.NewDelivery(v.topic.ID, &window[i], record)) {
				return i == len(window)-1 && !merged.More(), nil
			}
		}
	}
	return true, nil
}

// loadRecords returns a copy of each message's record, or nil where that has just expired. The messages are
// in the log's order or its reverse, and are read forwards, which suits the disk.
func loadRecords(merged *store.MergedReader, messages []store.MessageInfo, backwards bool) ([]*message.Record, error) {
	if backwards {
		messages = slices.Clone(messages)
		slices.Reverse(messages)
	}
	records := make([]*message.Record, 0, len(messages))
	err := merged.Read(messages, func(_ *store.MessageInfo, r *message.Record) {
		if r != nil {
			r = r.Clone()
		}
		records = append(records, r)
	})
	if backwards {
		slices.Reverse(records)
	}
	return records, err
}

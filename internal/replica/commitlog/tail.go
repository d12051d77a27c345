package commitlog

import (
	"errors"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

// loadLast reads all of the last segment, and decides where the log ends.
//
// A crash leaves a file that simply stops inside a frame, or one with bad bytes in its last frames. A
// flipped bit cannot cause the first, so that is trimmed unless the entry is known to have been
// acknowledged. The second may be either, and becomes a fault for the log's owner to judge.
func (rec *recovery) loadLast(w *walker) error {
	s := w.segment
	rec.fileBytes = w.limit
	var faults []Fault
	for {
		before := w.extent
		st, more := w.next()
		if !more {
			break
		}
		if st.flaw == cutShort && rec.neverAcknowledged(st.Index) {
			w.extent = before
			s.extent = before
			return rec.endLoad(w, faults)
		}
		if st.flaw != "" {
			faults = append(faults, w.faultOf(&st))
		}
		if st.isEntry() {
			rec.entriesEnd = w.bytes
		}
	}
	// A roll stages the next segment before it writes the seal.
	rolling, err := disk.Exists(rec.opts.FS, rec.path(w.end)+disk.StagedSuffix)
	if err != nil {
		return err
	}
	s.extent = w.extent
	left := w.limit - w.bytes
	switch {
	case w.rewritten || w.sealed && !rolling:
		s.marks = nil
		faults = append(faults, rec.loseFollowingSegment())
	case rec.knownEnd().Index >= w.nextIndex, left >= frameHeaderBytes && !rolling, left > 0 && !rolling && !rec.ack.known:
		faults = append(faults, rec.loseTail(w))
		s.extent = w.extent
	}
	return rec.endLoad(w, faults)
}

func (rec *recovery) neverAcknowledged(index uint64) bool {
	return rec.ack.known && index > max(rec.ack.found.Index, rec.opts.Applied)
}

// knownEnd returns the last entry that the log is known to have had.
func (rec *recovery) knownEnd() Point {
	if ack := rec.ack.found; ack.End != promised && ack.End != promisedAfterLoss && ack.Index > rec.opts.Applied {
		return ack
	}
	return Point{EntryID{Index: rec.opts.Applied}, rec.opts.AppliedEnd}
}

// loseTail makes a hole of the rest of the file, and of anything that is known to have followed.
func (rec *recovery) loseTail(w *walker) Fault {
	known := rec.knownEnd()
	end, nextIndex := w.end, w.nextIndex+1
	if payloadBytes := w.limit - w.bytes - frameHeaderBytes; payloadBytes >= command.HeaderBytes {
		end += command.Position(payloadBytes)
	}
	if known.Index >= w.nextIndex {
		nextIndex = known.Index + 1
		// Bytes beyond the known entries and their headers belong to at least one more entry.
		room := int64(known.End-min(known.End, w.end)) + int64(nextIndex-w.nextIndex+1)*frameHeaderBytes
		if w.limit-w.bytes > room {
			nextIndex++
		} else {
			end = known.End
		}
	}
	st := w.rest(end, nextIndex)
	fault := w.faultOf(&st)
	fault.Tail = true
	return fault
}

// loseFollowingSegment is for a log whose last file ends as only the others do.
func (rec *recovery) loseFollowingSegment() Fault {
	before, known := rec.last(), rec.knownEnd()
	s := rec.missingSegment(before.end, before.nextIndex)
	s.extendOverHole(&s.extent, s.bytes+frameHeaderBytes, max(s.end, known.End), max(s.nextIndex, known.Index)+1)
	if known.Index >= s.firstIndex {
		s.nextIndex = known.Index + 1
	}
	rec.segments = append(rec.segments, s)
	rec.fileBytes = -1
	return Fault{
		CorruptionError: *before.corruption(before.bytes, s.base, "the segment that follows is missing: "+segmentName(s.base)),
		End:             s.end, FirstIndex: s.firstIndex, NextIndex: s.nextIndex, Tail: true, FileMissing: true,
	}
}

func (rec *recovery) endLoad(w *walker, faults []Fault) error {
	rec.syncedTo = w.synced
	for _, f := range faults {
		f.Synced = f.Offset < w.synced || f.FirstIndex <= rec.knownEnd().Index
		f.Unreadable = w.file.unreadable
		rec.addFault(f)
	}
	return w.err()
}

// tornBytes returns how much of the last segment's file is no part of the log.
func (rec *recovery) tornBytes() int64 { return max(0, rec.fileBytes-rec.last().bytes) }

// prepareLast opens the last segment for appends, unless its file is missing.
func (rec *recovery) prepareLast() error {
	s := rec.last()
	rec.Log.entriesEnd, rec.synced = s.bytes, s.bytes
	if slices.ContainsFunc(rec.faults, func(f Fault) bool { return f.Fatal || f.Tail }) {
		rec.recordedSync = s.bytes // a sync record would vouch for the damage
	}
	if rec.fileBytes < 0 {
		return nil
	}
	if err := rec.writeAgain(s); err != nil && !disk.IsNoSpace(err) {
		return err
	}
	if rec.tornBytes() == 0 {
		return rec.openForAppend(s)
	}
	rec.opts.Logger.Warn("trimming a write that a crash interrupted", "file", s.path, "offset", s.bytes, "bytes", rec.tornBytes())
	return rec.reopenForAppend(s)
}

// writeAgain writes the entries that are not known to be synced over themselves. After a failed sync,
// Linux keeps their pages readable but no longer dirty, so a sync alone would not store them.
func (rec *recovery) writeAgain(s *segment) error {
	end := min(rec.entriesEnd, rec.fileBytes)
	if end <= rec.syncedTo {
		return nil
	}
	file, err := disk.OpenForWriting(rec.opts.FS, s.path)
	if err != nil {
		return err
	}
	buffer := make([]byte, min(end-rec.syncedTo, 1<<20))
	for offset := rec.syncedTo; offset < end && err == nil; offset += int64(len(buffer)) {
		chunk := buffer[:min(int64(len(buffer)), end-offset)]
		_, err = file.ReadAt(chunk, offset)
		if err == nil {
			_, err = file.WriteAt(chunk, offset)
		} else if isUnreadable(err) {
			err = nil // it is among the faults
		}
	}
	return errors.Join(err, file.Sync(), file.Close())
}

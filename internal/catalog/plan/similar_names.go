package plan

import (
	"hash/maphash"
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/meta"
)

// A NameIndex finds the topics that a name may be a typo of. It has only the topics that users
// created deliberately. The zero value is empty. It is not safe for concurrent use.
type NameIndex struct {
	// The topics are kept by the hash of their [human.FoldName]. Nearly every hash has only a first.
	first  map[uint64]*meta.Topic
	others map[uint64][]*meta.Topic
	// usedAt has, for each position, the characters that any folded name has ever had there.
	usedAt [][256]bool
}

var nameSeed = maphash.MakeSeed()

// Set notes a topic's new row, or with nil that the topic is gone.
func (x *NameIndex) Set(name string, t *meta.Topic) {
	if x.first == nil {
		x.first, x.others = map[uint64]*meta.Topic{}, map[uint64][]*meta.Topic{}
	}
	folded := human.FoldName(name)
	key := maphash.String(nameSeed, folded)
	topics := slices.DeleteFunc(x.appendTopics(make([]*meta.Topic, 0, 4), key), func(other *meta.Topic) bool { return other.Name == name })
	if t != nil && !t.System && t.LikelyTypoOf == "" {
		topics = append(topics, t)
		x.usedAt = append(x.usedAt, make([][256]bool, max(len(folded)-len(x.usedAt), 0))...)
		for at, c := range []byte(folded) {
			x.usedAt[at][c] = true
		}
	}
	delete(x.others, key)
	if len(topics) == 0 {
		delete(x.first, key)
		return
	}
	x.first[key] = topics[0]
	if len(topics) > 1 {
		x.others[key] = append([]*meta.Topic(nil), topics[1:]...)
	}
}

func (x *NameIndex) appendTopics(topics []*meta.Topic, key uint64) []*meta.Topic {
	if t := x.first[key]; t != nil {
		return append(append(topics, t), x.others[key]...)
	}
	return topics
}

// Similar returns the topics that are one edit away from a name. An edit is a character added,
// dropped, replaced or swapped with its neighbour; case and separators count for nothing.
//
// Every edit of the name is looked up, so the cost does not grow with the number of topics.
func (x *NameIndex) Similar(name string) (found []string) {
	if meta.CheckTopicName(name) != nil || meta.IsReserved(name) {
		return nil
	}
	for edited := range x.singleEdits(human.FoldName(name)) {
		for _, other := range x.appendTopics(nil, maphash.Bytes(nameSeed, edited)) {
			if other.Name != name && !sameSeries(name, other.Name) {
				found = append(found, other.Name)
			}
		}
	}
	return found
}

// singleEdits yields the word and then all that are one edit from it, in one buffer. It
// leaves out the edits of digits alone, which find only topics of the same series, and in a long
// series find dozens. It also leaves out a character where no name has it, which is most of the rest.
func (x *NameIndex) singleEdits(word string) iter.Seq[[]byte] {
	const (
		alphabet = "abcdefghijklmnopqrstuvwxyz0123456789"
		// Shorter words are all one edit away from each other.
		minBytes = 4
	)
	return func(yield func([]byte) bool) {
		var buf []byte
		more := true
		try := func(at, drop int, insert ...byte) {
			if drop+len(insert) > 0 && allDigits(word[at:at+drop]) && allDigits(string(insert)) {
				return
			}
			buf = append(append(append(buf[:0], word[:at]...), insert...), word[at+drop:]...)
			more = more && yield(buf)
		}
		try(0, 0)
		for at := 0; at <= len(word) && len(word) >= minBytes && more; at++ {
			for _, letter := range []byte(alphabet) {
				if at >= len(x.usedAt) || !x.usedAt[at][letter] {
					continue
				}
				try(at, 0, letter)
				if at < len(word) {
					try(at, 1, letter)
				}
			}
			if at < len(word) {
				try(at, 1)
			}
			if at+1 < len(word) {
				try(at, 2, word[at+1], word[at])
			}
		}
	}
}

func allDigits(s string) bool {
	for _, c := range []byte(s) {
		if c < '0' || c > '9' {
			return false
		}
	}
	return true
}

// sameSeries reports whether two close names differ the way that a series of
// topics does: in a number, in a hexadecimal id, or in a code of a letter or two such
// as _a or _eu.
func sameSeries(a, b string) bool {
	notDigit := func(r rune) bool { return !unicode.IsDigit(r) }
	letters := func(s string) string {
		return human.FoldName(strings.Join(strings.FieldsFunc(s, unicode.IsDigit), ""))
	}
	numbers := func(s string) string { return strings.Join(strings.FieldsFunc(s, notDigit), " ") }
	if letters(a) == letters(b) {
		return numbers(a) != numbers(b)
	}
	if withoutIDs(a) == withoutIDs(b) {
		return true
	}
	wordsA, wordsB := words(a), words(b)
	for len(wordsA) > 0 && len(wordsB) > 0 && wordsA[0] == wordsB[0] {
		wordsA, wordsB = wordsA[1:], wordsB[1:]
	}
	isCode := func(rest []string) bool { return len(rest) == 0 || len(rest[0]) <= 2 }
	return isCode(wordsA) && isCode(wordsB)
}

// withoutIDs drops the parts of a name that are hexadecimal and have a digit.
func withoutIDs(name string) string {
	parts := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '_' || r == '-' })
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool {
		return strings.Trim(part, "0123456789abcdef") == "" && strings.ContainsFunc(part, unicode.IsDigit)
	}), "")
}

// words splits a name at separators and before the capitals of camel case.
func words(name string) []string {
	var spaced strings.Builder
	for i, r := range name {
		if i > 0 && unicode.IsUpper(r) && unicode.IsLower(rune(name[i-1])) {
			spaced.WriteByte('_')
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

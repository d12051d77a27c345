package search

import (
	"context"

	"github.com/gantrymq/gantry/internal/broker/query"
	"github.com/gantrymq/gantry/internal/brokerrpc"
	"github.com/gantrymq/gantry/internal/refusal"
)

// DeadLetters is a page of a group's dead letters.
type DeadLetters struct {
	Messages []brokerrpc.BrowsedMessage
	Next     brokerrpc.Cursor // empty after the last page
	Total    int              // on all pages
}

// DeadLetters returns a page of a group's dead letters on some brokers, oldest first.
func (s *Searcher) DeadLetters(ctx context.Context, brokers []string, req brokerrpc.DeadLettersRequest) (page DeadLetters, err error) {
	var parts brokerrpc.Replies[*brokerrpc.MessagePage]
	for _, r := range brokerrpc.ListDeadLetters.OnAll(ctx, s.rpc, brokers, req) {
		page.Total += r.Value.Total
		parts = append(parts, brokerrpc.Reply[*brokerrpc.MessagePage]{Broker: r.Broker, Value: r.Value.Page, Err: r.Err})
	}
	page.Messages, page.Next, err = mergePages(parts, req.Cursor, req.Limit, oldestFirst)
	return page, err
}

func (s *Searcher) serveListDeadLetters(ctx context.Context, q brokerrpc.DeadLettersRequest) (brokerrpc.DeadLetterPage, error) {
	queue, err := s.broker.Query.DeadLetterQueue(q.Group)
	page, offset := newPageBuilder(q.Limit), max(int64(q.Cursor[s.brokerName]), queue.Min)
	if len(q.Cursor.Unfinished([]string{s.brokerName})) == 0 {
		offset = queue.Next
	}
	for ; err == nil && offset < queue.Next && !page.budget.full(); offset++ {
		offset = queue.After(offset, 1) - 1 // past any gap
		if err := ctx.Err(); err != nil {
			return brokerrpc.DeadLetterPage{}, err
		}
		var m query.DeadLetter
		m, err = s.broker.Query.DeadLetter(q.Group, offset)
		if err == nil {
			letter := decompressed(s.messageOf(m.Stored))
			letter.ResentAt = m.ResentAt
			page.add(letter, uint64(offset)+1)
		} else if refusal.ReasonOf(err) == refusal.NoMessage {
			err = nil // it expired a moment ago
		}
	}
	page.Next, page.Last = uint64(offset), offset >= queue.Next
	return brokerrpc.DeadLetterPage{Page: &page.MessagePage, Total: int(queue.Messages())}, err
}

package message

import "github.com/gantrymq/gantry/internal/command"

// A Ref names one message in a broker's log, and is the same on every replica. It is the number
// that ends a RocketMQ offset id. Refs rise in the order of the log, so a Ref also serves as a
// cursor. No message has the Ref 0.
//
// A [command.Position] is a bound in the log, and the command there may hold many messages. Only the store knows
// how to find a message's bytes from its Ref.
type Ref uint64

// FirstRef returns a bound that parts the messages stored before a position, whose refs are
// lower, from all others.
func FirstRef(at command.Position) Ref { return Ref(at) }

// Next returns the cursor that lies just past the message.
func (r Ref) Next() Ref { return r + 1 }

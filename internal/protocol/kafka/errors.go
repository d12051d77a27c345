package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gantrymq/gantry/internal/broker/produce"
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/dataplane"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/message/kafkabatch"
	"github.com/gantrymq/gantry/internal/refusal"
)

// A codedError has one of Kafka's codes, and a text of its own.
type codedError struct {
	code *kerr.Error
	error
}

var sentinelCodes = []struct {
	err  error
	code *kerr.Error
}{
	{dataplane.ErrTopicUndecided, kerr.LeaderNotAvailable}, // before the causes that it wraps
	{dataplane.ErrUnknownTopicID, kerr.UnknownTopicID},
	{refusal.ErrNotLeader, kerr.NotLeaderForPartition},
	{topics.ErrOnOtherBroker, kerr.NotLeaderForPartition},
	{refusal.ErrUnknown, kerr.RequestTimedOut},
	{refusal.ErrNoQuorum, kerr.RequestTimedOut},
	{context.DeadlineExceeded, kerr.RequestTimedOut},
	{context.Canceled, kerr.NotLeaderForPartition},
	{topics.ErrOutOfRange, kerr.OffsetOutOfRange},
	// Producers try again, and once the drain is over they find the partition elsewhere.
	{topics.ErrDraining, kerr.NotLeaderForPartition},
	{topics.ErrQueueSealed, kerr.NotLeaderForPartition},
	{topics.ErrOutOfOrder, kerr.OutOfOrderSequenceNumber},
	{topics.ErrStaleEpoch, kerr.InvalidProducerEpoch},
	{kafkabatch.ErrCorrupt, kerr.CorruptMessage},
	{kafkabatch.ErrInvalid, kerr.InvalidRecord},
	{kafkabatch.ErrTooLarge, kerr.MessageTooLarge},
	{kafkabatch.ErrCodec, kerr.UnsupportedCompressionType},
	{kafkabatch.ErrTransactional, kerr.InvalidRecord},
}

var refusalCodes = map[refusal.Reason]*kerr.Error{
	refusal.Invalid:         kerr.InvalidRequest,
	refusal.TooLarge:        kerr.MessageTooLarge,
	refusal.BadMessage:      kerr.InvalidRecord,
	refusal.Denied:          kerr.PolicyViolation,
	refusal.NoPermission:    kerr.TopicAuthorizationFailed,
	refusal.Forbidden:       kerr.TopicAuthorizationFailed,
	refusal.Unauthenticated: kerr.TopicAuthorizationFailed, // of the anonymous user
	refusal.Exists:          kerr.TopicAlreadyExists,
	refusal.NoTopic:         kerr.UnknownTopicOrPartition,
	refusal.NoGroup:         kerr.GroupIDNotFound,
	refusal.Unsupported:     kerr.UnsupportedVersion,
	refusal.Busy:            kerr.RequestTimedOut,
	refusal.BadPartitions:   kerr.InvalidPartitions,
	refusal.BadReplicas:     kerr.InvalidReplicationFactor,
	refusal.BadConfig:       kerr.InvalidConfig,
}

// codeOf returns 0 for nil.
func codeOf(err error) int16 {
	if err == nil {
		return 0
	}
	if coded, ok := errors.AsType[codedError](err); ok {
		return coded.code.Code
	}
	for _, s := range sentinelCodes {
		if errors.Is(err, s.err) {
			return s.code.Code
		}
	}
	if errors.As(err, new(produce.TooFewReplicasError)) {
		return kerr.NotEnoughReplicas.Code
	}
	if code := refusalCodes[refusal.ReasonOf(err)]; code != nil {
		return code.Code
	}
	if errors.As(err, new(*disk.FullError)) {
		return kerr.KafkaStorageError.Code
	}
	return kerr.UnknownServerError.Code
}

// partitionCodeOf is codeOf for sends and reads, where an unknown failure is taken for the storage's, so that clients
// try again.
func partitionCodeOf(err error) int16 {
	if code := codeOf(err); code != kerr.UnknownServerError.Code {
		return code
	}
	return kerr.KafkaStorageError.Code
}

// codeAndMessageOf returns the code and the message of a response. The message of a policy's rule is given as it was
// written, which is what the users of Kafka's policies expect.
func codeAndMessageOf(err error) (int16, *string) {
	if v, ok := errors.AsType[*catalog.Violation](err); ok {
		return kerr.PolicyViolation.Code, &v.Message
	}
	if err == nil {
		return 0, nil
	}
	return codeOf(err), new(err.Error())
}

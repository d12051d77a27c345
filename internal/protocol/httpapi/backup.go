package httpapi

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/gantrymq/gantry/internal/api"
)

// A backup is abandoned if its client takes longer than backupStepTimeout to read backupStepBytes.
const (
	backupStepTimeout = time.Minute
	backupStepBytes   = 64 << 10
)

func (s *server) backupRoutes() {
	stream := func() map[string]*huma.Response {
		return map[string]*huma.Response{"200": {Description: "The backup", Content: map[string]*huma.MediaType{api.BackupContentType: {}}}}
	}
	route(s, "GET "+api.BackupPath, huma.Operation{OperationID: "backUp", Summary: "Stream a backup of the cluster", Responses: stream()}, s.backUp)
	route(s, "POST "+api.BackupPath, huma.Operation{
		OperationID: "backUpIncrementally", Summary: "Stream a backup without the content of the chunks that the body names", Responses: stream(),
		MaxBodyBytes: api.MaxHeldBytes + 1, BodyReadTimeout: time.Minute,
	}, s.backUpIncrementally)
}

type incrementalBackupInput struct {
	api.BackupOptions
	Sources []string `query:"sources" doc:"The ids of the nodes that the brokers were last copied from, which are tried first."`
	RawBody []byte
}

func (s *server) backUpIncrementally(ctx context.Context, in *incrementalBackupInput) (func(huma.Context), error) {
	if len(in.RawBody)%api.HeldIDBytes != 0 {
		return nil, newError(http.StatusBadRequest, api.CodeInvalid, "the body must be the ids of chunks, each of %d bytes", api.HeldIDBytes)
	}
	in.Base = &api.BackupBase{Held: in.RawBody, Sources: in.Sources}
	return s.backUp(ctx, &in.BackupOptions)
}

func (s *server) backUp(ctx context.Context, in *api.BackupOptions) (func(huma.Context), error) {
	write, err := s.operator(ctx).BackUp(ctx, *in)
	return func(call huma.Context) {
		_, w := humago.Unwrap(call)
		w.Header().Set("Content-Type", api.BackupContentType)
		w.Header().Set("Cache-Control", "no-store")
		out := deadlineWriter{w, http.NewResponseController(w)}
		if err := write(out); err != nil {
			s.Logger.Warn("a backup failed", "error", err)
			// The status has been sent, so the connection is aborted. A client that does not parse the backup must still
			// see a failure.
			_ = out.control.Flush()
			panic(http.ErrAbortHandler)
		}
	}, err
}

// A deadlineWriter sets a deadline for each step of an answer, instead of one for the whole.
type deadlineWriter struct {
	w       http.ResponseWriter
	control *http.ResponseController
}

func (p deadlineWriter) Write(b []byte) (written int, _ error) {
	for step := range slices.Chunk(b, backupStepBytes) {
		if err := p.control.SetWriteDeadline(time.Now().Add(backupStepTimeout)); err != nil {
			return written, err
		}
		n, err := p.w.Write(step)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

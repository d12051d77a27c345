package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	// BackupPath is the one path whose answer is not JSON.
	BackupPath = "/backup"
	// BackupContentType is the media type of its answer.
	BackupContentType = "application/vnd.gantry.backup"

	// HeldIDBytes is how much of a chunk's SHA-256 names it in [BackupBase].
	HeldIDBytes = 16
	// MaxHeldBytes allows for the chunks of about 3 TiB.
	MaxHeldBytes = 32 << 20
)

// BackupOptions relax what a backup requires.
type BackupOptions struct {
	WithoutMajority bool `query:"withoutMajority" doc:"Where no majority answers, copy all that a node's logs hold. Leave out a broker of which no node answers."`
	AllowCorruption bool `query:"allowDamage" doc:"Copy damaged messages as they are, where a node can start with them."`

	// Base, if set, makes the backup incremental.
	Base *BackupBase
}

// A BackupBase is what the reader of a backup has from earlier ones.
type BackupBase struct {
	// Held names the chunks that need not be sent. Their ids are joined in ascending order.
	Held []byte
	// Sources are the ids of the nodes that the brokers were last copied from.
	Sources []string
}

// Backup requests a backup and passes it on as a stream. That may take any time, as long as the node keeps sending.
// If a node does not answer or is busy before the stream begins, Backup goes on to the client's next node.
func (c *Client) Backup(ctx context.Context, opts BackupOptions, read func(io.Reader) error) error {
	var failures []error
	for _, server := range c.servers {
		began, err := c.backupFrom(ctx, server, opts, read)
		if began || !isUnavailable(err) {
			return err
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (c *Client) backupFrom(ctx context.Context, server string, opts BackupOptions, read func(io.Reader) error) (began bool, _ error) {
	watched, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(requestTimeout, func() { cancel(fmt.Errorf("the node sent nothing for %v", requestTimeout)) })
	defer silence.Stop()
	req, err := c.backupRequest(watched, server, opts)
	if err != nil {
		return false, err
	}
	untimed := c.http
	untimed.Timeout = 0
	resp, err := untimed.Do(req)
	if err != nil {
		return false, explain(ctx, req, err)
	}
	defer func() { _ = resp.Body.Close() }() // it was only read
	if resp.StatusCode == http.StatusOK && resp.Header.Get("Content-Type") == BackupContentType {
		return true, read(watchedReader{resp.Body, silence})
	}
	err = cmp.Or(decode(resp, new(any)), errors.New("something else does, with no backup"))
	if refused, ok := errors.AsType[*Error](err); ok && refused.Code == CodeNoRoute {
		refused.Detail = "the node has to be upgraded before it can back up into a folder; name a file"
	}
	return false, explain(ctx, req, err)
}

func (c *Client) backupRequest(ctx context.Context, server string, opts BackupOptions) (*http.Request, error) {
	query := url.Values{"withoutMajority": {strconv.FormatBool(opts.WithoutMajority)}, "allowDamage": {strconv.FormatBool(opts.AllowCorruption)}}
	if opts.Base == nil {
		return c.request(ctx, server, http.MethodGet, BackupPath, query, nil)
	}
	if len(opts.Base.Sources) > 0 {
		query.Set("sources", strings.Join(opts.Base.Sources, ","))
	}
	req, err := c.request(ctx, server, http.MethodPost, BackupPath, query, nil)
	if err != nil {
		return nil, err
	}
	held := opts.Base.Held
	if len(held) == 0 {
		held = make([]byte, HeldIDBytes) // the body must not be empty, and no chunk has this id
	}
	req.Header.Set("Content-Type", "application/octet-stream")
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(held)), int64(len(held))
	return req, nil
}

// A watchedReader runs a timer while it waits.
type watchedReader struct {
	io.Reader
	silence *time.Timer
}

func (r watchedReader) Read(p []byte) (int, error) {
	r.silence.Reset(requestTimeout)
	defer r.silence.Stop()
	return r.Reader.Read(p)
}

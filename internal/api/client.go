package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gantrymq/gantry/internal/transport"
)

// requestTimeout is far above the longest wait that a read of messages may ask for.
const requestTimeout = 5 * time.Minute

// connectTimeout is how long a client waits for a connection to a node while it has another node to try.
const connectTimeout = 3 * time.Second

// A Client calls one node of a list, and stays with the node that last answered. It is safe for concurrent use.
type Client struct {
	servers []string
	current atomic.Int32 // an index into servers
	via     string
	http    http.Client
	signIn  func(*http.Request) // nil for an anonymous client
}

// NewClient returns a client of the node at a URL or at HOST:PORT, or of several nodes of one cluster, separated by
// commas. Via, unless empty, is sent as [ViaHeader].
func NewClient(list, via string) (*Client, error) {
	var servers []string
	for server := range strings.SplitSeq(list, ",") {
		full := strings.TrimSpace(server)
		if !strings.Contains(full, "://") {
			full = "http://" + full
		}
		u, err := url.Parse(full)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery+u.Fragment != "" {
			return nil, fmt.Errorf("%q is not a URL such as http://127.0.0.1:9880", server)
		}
		servers = append(servers, strings.TrimRight(full, "/"))
	}
	// Following a redirect would turn a POST into a GET, and report its success.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{servers: servers, via: via, http: http.Client{Timeout: requestTimeout, CheckRedirect: stay}}, nil
}

// UseToken makes the client sign in with a token. Call it before the first request.
func (c *Client) UseToken(token string) {
	c.signIn = func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+token) }
}

// UsePassword is [Client.UseToken] for a user's password.
func (c *Client) UsePassword(user, password string) {
	c.signIn = func(r *http.Request) { r.SetBasicAuth(user, password) }
}

// UseTLS sets whom the client trusts at an https URL. Call it before the first request.
func (c *Client) UseTLS(config *tls.Config) {
	c.ownTransport().TLSClientConfig = config
}

// UseNetwork has the client connect through a network other than the operating system's, where
// the environment's proxy does not apply. Call it before the first request.
func (c *Client) UseNetwork(network transport.Network) {
	if network == transport.OS {
		return
	}
	t := c.ownTransport()
	t.Proxy = nil
	t.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return network.Dial(ctx, address) }
}

// UseTransport has the client share a pool of connections with others. Call it before the first request.
func (c *Client) UseTransport(shared *http.Transport) { c.http.Transport = shared }

// ownTransport returns the transport that replaces net/http's shared one.
func (c *Client) ownTransport() *http.Transport {
	if c.http.Transport == nil {
		c.http.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSHandshakeTimeout: 10 * time.Second}
	}
	return c.http.Transport.(*http.Transport)
}

// An UnknownOutcomeError means that a request for a change was sent, and no answer came.
type UnknownOutcomeError struct {
	Err       error
	CheckWith string // the command that shows whether the change was made
}

func (e *UnknownOutcomeError) Error() string {
	return fmt.Sprintf("no answer came (%v), so the change may or may not have been made; '%s' shows which", e.Err, e.CheckWith)
}

func (e *UnknownOutcomeError) Unwrap() error { return e.Err }

// A NoAnswerError means that no Gantry answered. If the request was sent, it may
// have been carried out.
type NoAnswerError struct {
	Server string
	Err    error
}

func (e *NoAnswerError) Error() string {
	return fmt.Sprintf("no Gantry node answers at %s: %v", e.Server, e.Err)
}

func (e *NoAnswerError) Unwrap() error { return e.Err }

// Call sends a body, unless it is nil, to a path under [Prefix], and returns the
// answer. A refusal is an [*Error].
//
// If a node does not answer or is busy, Call goes on to the client's next node. It does so with a request for a
// change only if there was no connection to send it on, so no change is made twice.
func Call[Answer any](ctx context.Context, c *Client, method, path string, query url.Values, body any) (Answer, error) {
	var failures []error
	first := int(c.current.Load())
	for tried := 0; ; tried++ {
		var answer Answer
		node := (first + tried) % len(c.servers)
		req, err := c.request(ctx, c.servers[node], method, path, query, body)
		if err != nil {
			return answer, err
		}
		last := tried == len(c.servers)-1
		connected, err := c.attempt(req, &answer, !last)
		if !isUnavailable(err) {
			c.current.Store(int32(node))
			return answer, err
		}
		failures = append(failures, err)
		if last || connected && changes(req) {
			return answer, errors.Join(failures...)
		}
	}
}

func isUnavailable(err error) bool {
	refused, ok := errors.AsType[*Error](err)
	return ok && refused.Code == CodeBusy || errors.As(err, new(*NoAnswerError))
}

// attempt sends a request to one node. If connected is false, no byte of the request has been sent.
func (c *Client) attempt(req *http.Request, answer any, limitConnect bool) (connected bool, err error) {
	ctx := req.Context()
	limited, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var hasConn, sent atomic.Bool
	if limitConnect {
		timer := time.AfterFunc(connectTimeout, func() {
			if !hasConn.Load() {
				cancel(fmt.Errorf("no connection within %v", connectTimeout))
			}
		})
		defer timer.Stop()
	}
	trace := &httptrace.ClientTrace{
		// net/http asks for a second connection for a change only if it wrote nothing on the first.
		GetConn:      func(string) { hasConn.Store(false) },
		GotConn:      func(httptrace.GotConnInfo) { hasConn.Store(true) },
		WroteRequest: func(wrote httptrace.WroteRequestInfo) { sent.Store(wrote.Err == nil) },
	}
	resp, err := c.http.Do(req.WithContext(httptrace.WithClientTrace(limited, trace)))
	if err == nil {
		err = decode(resp, answer)
		_ = resp.Body.Close() // it was only read
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // without the URL that Do adds
	}
	if err != nil && changes(req) && (sent.Load() && wentSilent(limited, err) || gatewayGaveUp(resp, err)) {
		return true, &UnknownOutcomeError{Err: err, CheckWith: "gantry audit"}
	}
	return hasConn.Load(), explain(ctx, req, err)
}

func changes(req *http.Request) bool {
	return req.Method != http.MethodGet && !req.URL.Query().Has("dryRun") && !strings.HasSuffix(req.URL.Path, "/policy/check")
}

// wentSilent tells a call that was cut short from one that something other than a node answered.
func wentSilent(ctx context.Context, err error) bool {
	if errors.As(err, new(*Error)) {
		return false
	}
	return ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.As(err, new(*net.OpError))
}

// gatewayGaveUp reports whether a proxy answered in place of a node to which it may have passed the request.
func gatewayGaveUp(resp *http.Response, err error) bool {
	if resp == nil || errors.As(err, new(*Error)) {
		return false
	}
	return resp.StatusCode == http.StatusBadGateway || resp.StatusCode == http.StatusGatewayTimeout
}

func explain(ctx context.Context, req *http.Request, err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	switch {
	case err == nil || errors.As(err, new(*Error)):
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return &NoAnswerError{req.URL.Scheme + "://" + req.URL.Host, err}
}

func (c *Client) request(ctx context.Context, server, method, path string, query url.Values, body any) (*http.Request, error) {
	var content io.Reader
	if body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		content = bytes.NewReader(data)
	}
	req, err := http.NewRequestWithContext(ctx, method, server+Prefix+path, content)
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = query.Encode()
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if c.signIn != nil {
		c.signIn(req)
	}
	if c.via != "" {
		req.Header.Set(ViaHeader, c.via)
	}
	return req, nil
}

func decode(resp *http.Response, answer any) error {
	switch kind := resp.Header.Get("Content-Type"); {
	case kind == ErrorContentType:
		refused := new(Error)
		if err := json.NewDecoder(resp.Body).Decode(refused); err != nil {
			return err
		}
		return refused
	case kind != "application/json" || resp.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("something else does, with status %s and content type %q", resp.Status, kind)
	}
	return json.NewDecoder(resp.Body).Decode(answer)
}

// escape also hides dots, or the name ".." would lead to another route.
func escape(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }

// DryRun returns the query that makes a change a dry run, if on.
func DryRun(on bool) url.Values {
	if on {
		return url.Values{"dryRun": {"true"}}
	}
	return nil
}

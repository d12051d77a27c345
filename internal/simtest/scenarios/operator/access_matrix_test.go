package operator

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/protocol/console"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

// An audience is who, besides an admin, may make a request about the topic orders and the group billing.
type audience []string

const (
	anonymous = ""
	viewer    = "viewer"   // is read-only
	outsider  = "outsider" // has every right, to other names
	owner     = "owner"    // has every right to these
)

var (
	anybody   = audience{anonymous, viewer, outsider, owner}
	users     = audience{viewer, outsider, owner}
	readers   = audience{viewer, owner}
	observers = audience{viewer}
	owners    = audience{owner}
	admins    = audience{}
)

// An endpoint is one request that the node serves. Its call makes it, and returns the answer as text.
type endpoint struct {
	name string
	who  audience
	call func(*Server) (refused bool, answer string)
}

// A scene is what the requests are about.
type scene struct {
	stored, half int64
	offsetID     string
}

const confidential = "confidential-body"

func setScene(s *Server) (c scene) {
	s.CreateUser(viewer, api.UserSettings{Role: new("read-only")})
	s.CreateUser(outsider, AllPermissions("other*", "other*"))
	rights := AllPermissions("orders", "billing")
	rights.Publish = Patterns("orders", ReplyTopic)
	s.CreateUser(owner, rights)
	s.PutTopic("orders", 1)
	c.offsetID = WantOK(s.T, s.Call(SendRequest("orders", 0, confidential, Props("KEYS", "k")))).Get("msgId")
	c.stored, c.half = PositionIn(c.offsetID), s.Store("orders", confidential, HalfMessage())
	WantOK(s.T, s.Call(SendBack(c.stored, Fields{"delayLevel": -1})))
	s.Commit("billing", "orders", 0, 0)
	return c
}

func rocketMQEndpoints(c scene) (endpoints []endpoint) {
	about := Fields{
		"topic": "orders", "queueId": 0, "consumerGroup": "billing", "group": "billing", "groupName": "billing", "producerGroup": "payers",
		"commitOffset": 1, "timestamp": 0, "clientId": "c", "msgId": c.offsetID, "brokerName": "broker-a", "namespace": "n", "key": "k", "value": "v",
	}
	add := func(port string, who audience, requests ...any) {
		for _, r := range requests {
			req, whole := r.(*remoting.Command)
			if !whole {
				req = Request(int32(r.(int)), about)
			}
			endpoints = append(endpoints, endpoint{fmt.Sprint(port, " ", req.Code), who, func(s *Server) (bool, string) {
				resp := CallAt(s.T, map[string]string{"name server": s.NamesrvAddr, "broker": s.BrokerAddr}[port], s.Login.Sign(req))
				return resp.Code == remoting.NoPermission, resp.Remark + string(resp.Body)
			}})
		}
	}
	coded := func(code int32, req *remoting.Command) *remoting.Command {
		req.Code = code
		return req
	}
	long := Fields{"topic": "orders", "queueId": 0, "producerGroup": "p"}
	locks := Fields{"consumerGroup": "billing", "clientId": "c", "mqSet": []Fields{{"topic": "orders", "brokerName": "broker-a", "queueId": 0}}}
	add("name server", anybody, remoting.GetRoute)
	add("name server", users, remoting.GetClusterInfo, remoting.GetAllTopicList, remoting.GetTopicsByCluster, remoting.GetSystemTopics)
	add("name server", observers, remoting.GetKVConfig, remoting.GetKVListByNamespace, remoting.GetNamesrvConfig)
	add("name server", owners, remoting.DeleteTopicInNamesrv)
	add("name server", admins, remoting.WipeWritePerm, remoting.AddWritePerm, remoting.PutKVConfig, remoting.DeleteKVConfig,
		remoting.RegisterBroker, remoting.UnregisterBroker, remoting.QueryDataVersion, remoting.BrokerHeartbeat)
	add("broker", users, remoting.UnregisterClient, JSONRequest(remoting.CheckClientConfig, Fields{}), remoting.GetAllTopicConfig,
		remoting.GetBrokerSystemTopics, remoting.GetAllGroupConfig)
	add("broker", readers, KeyRequest("orders", "k"), ViewRequest(c.stored), PullRequest("orders", 0, 0, Fields{"consumerGroup": "TOOLS_CONSUMER"}),
		remoting.SearchOffsetByTimestamp, remoting.GetMaxOffset, remoting.GetMinOffset, remoting.GetEarliestStoreTime, remoting.GetConsumerListByGroup,
		remoting.GetTopicConfig, remoting.GetTopicStats, remoting.QueryTopicConsumeByWho, remoting.GetGroupConfig, remoting.GetConsumeStats,
		remoting.GetConsumerConnections, remoting.GetConsumerOffsets)
	add("broker", observers, remoting.GetAllConsumeStats, remoting.GetProducerConnections, remoting.GetAllProducers, remoting.GetBrokerRuntimeInfo,
		remoting.GetBrokerConfig, remoting.ViewBrokerStats)
	add("broker", owners,
		Request(remoting.SendMessage, long), SendRequest("orders", 0, "x"), coded(remoting.SendBatchMessage, SendRequest("orders", 0, "x")),
		Request(remoting.SendReplyMessage, long), coded(remoting.SendReplyMessageV2, SendRequest("orders", 0, "x")),
		SendRequest(BillingRetryTopic, 0, "x"), SendBack(c.stored), EndTransaction(c.half, CommitOutcome),
		PullRequest("orders", 0, 0, Fields{"consumerGroup": "billing"}), coded(remoting.LitePullMessage, PullRequest("orders", 0, 0, Fields{"consumerGroup": "billing"})),
		remoting.QueryConsumerOffset, remoting.UpdateConsumerOffset, remoting.ResetOffset,
		JSONRequest(remoting.Heartbeat, Fields{"clientID": "c", "consumerDataSet": []Fields{{"groupName": "billing"}}}),
		JSONRequest(remoting.LockBatch, locks), JSONRequest(remoting.UnlockBatch, locks), remoting.GetConsumerRunningInfo, remoting.ConsumeMessageDirectly,
		TopicRequest("orders", 2), JSONRequest(remoting.UpdateTopicList, Fields{"topicConfigList": []Fields{{"topicName": "orders", "perm": 4}}}),
		JSONRequest(remoting.UpdateAndCreateGroup, Fields{"groupName": "billing", "retryMaxTimes": 1}),
		JSONRequest(remoting.UpdateGroupList, Fields{"groupConfigList": []Fields{{"groupName": "billing", "retryMaxTimes": 2}}}),
		remoting.DeleteGroup, remoting.DeleteTopicInBroker)
	return endpoints
}

// refusesAccess looks for one of Kafka's codes for that, wherever a response has codes.
func refusesAccess(v reflect.Value) bool {
	v = reflect.Indirect(v)
	switch v.Kind() {
	case reflect.Struct:
		if code := v.FieldByName("ErrorCode"); code.IsValid() && slices.Contains(
			[]int16{kerr.TopicAuthorizationFailed.Code, kerr.GroupAuthorizationFailed.Code, kerr.ClusterAuthorizationFailed.Code}, int16(code.Int())) {
			return true
		}
		for _, field := range v.Fields() {
			if refusesAccess(field) {
				return true
			}
		}
	case reflect.Slice:
		for _, item := range v.Seq2() {
			if refusesAccess(item) {
				return true
			}
		}
	}
	return false
}

func kafkaEndpoints(t *testing.T) (endpoints []endpoint) {
	add := func(who audience, req kmsg.Request, asJSON string) {
		Must(t, json.Unmarshal([]byte(asJSON), req))
		endpoints = append(endpoints, endpoint{"Kafka " + kmsg.NameForKey(req.Key()), who, func(s *Server) (bool, string) {
			resp, err := s.TryKafka(req)
			return err != nil || refusesAccess(reflect.ValueOf(resp)), fmt.Sprintf("%s %v", resp.AppendTo(nil), err)
		}})
	}
	const (
		partition = `"Topics": [{"Topic": "orders", "Partitions": [{"Partition": 0, "PartitionMaxBytes": 9999, "Offset": 1}]}]`
		resource  = `{"Resources": [{"ResourceType": "TOPIC", "ResourceName": "orders", "Configs": [{"Name": "retention.ms", "Value": "99999"}]}]}`
	)
	add(anybody, new(kmsg.ApiVersionsRequest), `{}`)
	add(anybody, new(kmsg.SASLHandshakeRequest), `{"Version": 1, "Mechanism": "PLAIN"}`)
	add(anybody, new(kmsg.SASLAuthenticateRequest), `{}`)
	add(users, new(kmsg.MetadataRequest), `{"Version": 4}`)
	add(users, new(kmsg.DescribeClusterRequest), `{}`)
	add(users, new(kmsg.InitProducerIDRequest), `{}`)
	add(users, new(kmsg.ListGroupsRequest), `{}`)
	add(users, new(kmsg.ListPartitionReassignmentsRequest), `{}`)
	add(readers, new(kmsg.MetadataRequest), `{"Topics": [{"Topic": "orders"}]}`)
	add(readers, new(kmsg.FetchRequest), `{"Version": 4, "MaxBytes": 9999, `+partition+`}`)
	add(readers, new(kmsg.ListOffsetsRequest), `{"Version": 1, `+partition+`}`)
	add(readers, new(kmsg.FindCoordinatorRequest), `{"CoordinatorKey": "billing"}`)
	add(readers, new(kmsg.OffsetFetchRequest), `{"Version": 2, "Group": "billing"}`)
	add(readers, new(kmsg.DescribeGroupsRequest), `{"Groups": ["billing"]}`)
	add(readers, new(kmsg.DescribeConfigsRequest), resource)
	add(observers, new(kmsg.DescribeConfigsRequest), `{"Resources": [{"ResourceType": "BROKER", "ResourceName": "1"}]}`)
	add(owners, ProduceRequest(9, "orders", BatchOf([]string{"x"})), `{}`)
	add(owners, new(kmsg.JoinGroupRequest), `{"Group": "billing"}`)
	add(owners, new(kmsg.SyncGroupRequest), `{"Group": "billing"}`)
	add(owners, new(kmsg.HeartbeatRequest), `{"Group": "billing"}`)
	add(owners, new(kmsg.LeaveGroupRequest), `{"Group": "billing"}`)
	add(owners, new(kmsg.OffsetCommitRequest), `{"Version": 2, "Generation": -1, "Group": "billing", `+partition+`}`)
	add(owners, new(kmsg.OffsetDeleteRequest), `{"Group": "billing", `+partition+`}`)
	add(owners, new(kmsg.CreateTopicsRequest), `{"Topics": [{"Topic": "orders", "NumPartitions": 1, "ReplicationFactor": 1}]}`)
	add(owners, new(kmsg.CreatePartitionsRequest), `{"Topics": [{"Topic": "orders", "Count": 9}]}`)
	add(owners, new(kmsg.DeleteRecordsRequest), `{`+partition+`}`)
	add(owners, new(kmsg.AlterConfigsRequest), resource)
	add(owners, new(kmsg.IncrementalAlterConfigsRequest), resource)
	add(owners, new(kmsg.DeleteGroupsRequest), `{"Groups": ["billing"]}`)
	add(owners, new(kmsg.DeleteTopicsRequest), `{"TopicNames": ["orders"]}`)
	return endpoints
}

// httpEndpoint takes a pattern, perhaps with a query, and then any body. Its user signs in as each protocol handler expects.
func httpEndpoint(c scene, who audience, prefix, request string, signedIn map[Login]*Console) endpoint {
	method, rest, _ := strings.Cut(request, " ")
	target, body, _ := strings.Cut(rest, " ")
	pattern, _, _ := strings.Cut(target, "?")
	path := strings.NewReplacer(
		"{topic}", "orders", "{group}", "billing", "{queue}", "0", "{offset}", "0", "{id}", c.offsetID, "{position}", fmt.Sprint(c.stored),
		"{broker}", "broker-a", "{node}", "nobody", "{user}", "nobody", "{token}", "none", "{$}", "",
	).Replace(target)
	return endpoint{method + " " + prefix + pattern, who, func(s *Server) (bool, string) {
		req, err := http.NewRequestWithContext(s.T.Context(), method, s.HTTPURL+prefix+path, strings.NewReader(body))
		Must(s.T, err)
		r := s.Console()
		req.Header.Set("Content-Type", "application/json")
		if s.Login.User != "" {
			req.SetBasicAuth(s.Login.User, s.Login.Password)
		}
		if prefix == "" && s.Login.User != "" {
			if signedIn[s.Login] == nil { // a sign-in hashes the password, so the session is kept
				r.SignIn(s.Login)
				signedIn[s.Login] = r
			}
			r = signedIn[s.Login]
			if path == "/logout" {
				delete(signedIn, s.Login)
			}
		}
		r.Client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		resp, err := r.Client.Do(req)
		Must(s.T, err)
		defer func() { _ = resp.Body.Close() }()
		answer, err := io.ReadAll(resp.Body)
		Must(s.T, err)
		// Rules and settings refuse with 403 too.
		return resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden && strings.Contains(string(answer), " may not "), string(answer)
	}}
}

func httpEndpoints(c scene) (endpoints []endpoint) {
	signedIn := map[Login]*Console{}
	add := func(prefix string, who audience, requests ...string) {
		for _, request := range requests {
			endpoints = append(endpoints, httpEndpoint(c, who, prefix, request, signedIn))
		}
	}
	const topicsFile = `{"file": {"name": "t.yaml", "content": "topics: [{name: orders, queues: 3}]"}}`
	const apacheFile = `{"files": [{"name": "topics.json", "content": "{\"topicConfigTable\": {\"orders\": {\"topicName\": \"orders\", \"readQueueNums\": 4, \"writeQueueNums\": 4, \"perm\": 6}}}"}]}`
	add("", anybody, "GET /readyz", "GET /static/console.css")
	add("", observers, "GET /metrics")
	add("", admins, "GET /debug/pprof/", "GET /debug/pprof/profile?seconds=1", "GET /debug/pprof/trace?seconds=0.01")

	add(api.Prefix, users, "GET /openapi.json", "GET /topics?all=true", "GET /groups", "GET /cluster")
	add(api.Prefix, readers, "GET /topics/{topic}", "GET /topics/{topic}/tags", "GET /topics/{topic}/messages", "GET /topics/{topic}/queues/{queue}/messages/{offset}",
		"GET /messages?topic=orders&key=k", "GET /messages/{id}", "GET /positions/{position}", "GET /groups/{group}", "GET /groups/{group}/dead-letters",
		"GET /groups/{group}/blocker?topic=orders&queue=0", "POST /apply?dryRun=true "+topicsFile)
	add(api.Prefix, observers, "GET /unknown-topics", "GET /messages?key=k", "GET /messages/{id}/trace", "GET /export", "GET /audit", "GET /policy",
		"POST /policy/check", "GET /cluster/brokers/{broker}", "GET /retention")
	add(api.Prefix, admins, "PUT /policy", "DELETE /cluster/nodes/{node}", "POST /cluster/transfer", "POST /cluster/brokers/{broker}/drain",
		"GET /users", "POST /users", "GET /users/{user}", "PATCH /users/{user}", "DELETE /users/{user}", "POST /users/{user}/tokens",
		"DELETE /users/{user}/tokens/{token}", "POST /import-users", "GET /backup", "POST /backup 0123456789abcdef",
		"PATCH /retention", "POST /retention/resume")
	add(api.Prefix, owners, `POST /topics/{topic}/messages {"body": "x"}`, `POST /groups/{group}/dead-letters/resend {"all": true}`,
		`POST /groups/{group}/skip {"topic": "orders", "queue": 0, "offset": 0}`, `POST /groups/{group}/reset {"topic": "orders", "to": "latest"}`,
		`POST /groups/{group}/retire {"topic": "orders", "filter": "a"}`,
		`POST /topics {"name": "orders"}`, `PATCH /topics/{topic} {"owner": "me"}`, `POST /topics/{topic}/resize {"queues": 2}`,
		`POST /groups {"name": "billing"}`, `PATCH /groups/{group} {"maxRetries": 1}`, "POST /apply "+topicsFile, "POST /import "+apacheFile,
		"POST /groups/{group}/acknowledge", "POST /topics/{topic}/purge", "DELETE /groups/{group}", "DELETE /topics/{topic}")
	return endpoints
}

// The console takes a role, so the owner is not let in.
func consoleEndpoints(c scene) (endpoints []endpoint) {
	signedIn := map[Login]*Console{}
	add := func(who audience, requests ...string) {
		for _, request := range requests {
			endpoints = append(endpoints, httpEndpoint(c, who, "", request, signedIn))
		}
	}
	add(anybody, "GET /login", "POST /login", "POST /logout", "POST /preferences")
	add(observers, "GET /{$}", "GET /topics", "GET /new-topic", "GET /topics/{topic}", "GET /groups", "GET /groups/{group}", "GET /groups/{group}/dead-letters",
		"GET /groups/{group}/dead-letters/export", "GET /messages?topic=orders", "GET /messages/tail?topic=orders", "GET /messages/dead-letters",
		"GET /messages/{broker}/{position}", "GET /messages/{broker}/{position}/body", "GET /policy", "GET /policy/try", "POST /policy/try", "GET /audit",
		"GET /cluster", "GET /cluster/clients")
	add(admins, "POST /new-topic?name=fresh", "POST /topics/{topic}/cancel-resize", "POST /groups/{group}/dead-letters?all=on")
	for _, form := range []string{
		"/groups/{group}/retire?topic=orders&filter=a",
		"/groups/{group}/reset?topic=orders&to=latest", "/groups/{group}/skip?topic=orders&queue=0&offset=0", "/topics/{topic}/edit?owner=me",
		"/topics/{topic}/resize?queues=2", "/topics/{topic}/send", "/topics/{topic}/purge?confirm=orders", "/topics/{topic}/delete?confirm=orders",
	} {
		add(admins, "GET "+form, "POST "+form)
	}
	// The form itself is open, and what it refuses is a wrong password.
	endpoints[1].call = func(s *Server) (bool, string) {
		p := s.Console().SignIn(LoginOf(viewer))
		return p.Status != http.StatusOK, ""
	}
	return endpoints
}

// served asks a node what it serves, by the names of the endpoints.
func served(s *Server) (names []string) {
	for port, address := range map[string]string{"name server": s.NamesrvAddr, "broker": s.BrokerAddr} {
		client, err := s.Dialer().Dial(s.Context(), address)
		Must(s.T, err)
		for _, stretch := range [][2]int32{{0, 6000}, {200_000, 200_200}} {
			for code := stretch[0]; code < stretch[1]; code++ {
				resp, err := client.Call(s.Context(), Request(code))
				Must(s.T, err)
				if resp.Code != remoting.RequestCodeNotSupported {
					names = append(names, fmt.Sprint(port, " ", code))
				}
			}
		}
		Must(s.T, client.Close())
	}
	for _, key := range KafkaCall[*kmsg.ApiVersionsResponse](s, new(kmsg.ApiVersionsRequest)).ApiKeys {
		names = append(names, "Kafka "+kmsg.NameForKey(key.ApiKey))
	}
	for path, operations := range CallAPI[struct{ Paths map[string]Fields }](s, http.MethodGet, "/openapi.json", nil).Paths {
		for method := range maps.Keys(operations) {
			names = append(names, strings.ToUpper(method)+" "+api.Prefix+path)
		}
	}
	return append(names, console.Patterns()...)
}

func TestEveryRequestIsOpenOnlyToItsAudience(t *testing.T) {
	t.Parallel()
	protocols := map[string]func(scene) []endpoint{
		"RocketMQ": rocketMQEndpoints, "Kafka": func(scene) []endpoint { return kafkaEndpoints(t) }, "HTTP": httpEndpoints, "console": consoleEndpoints,
	}
	Bubble(t, func(t *testing.T) {
		var walked []string
		for _, endpointsOf := range protocols {
			for _, d := range endpointsOf(scene{}) {
				walked = append(walked, d.name)
			}
		}
		sample := StartNodeWithAdmin(t)
		for _, name := range served(sample.Server) {
			if !slices.Contains(walked, name) {
				t.Errorf("%s is served, and this test does not say to whom", name)
			}
		}
	})
	for protocol, endpointsOf := range protocols {
		walk := func(t *testing.T) {
			s := StartNodeWithAdmin(t, func(c *node.Config) { c.Profiling = true })
			endpoints := endpointsOf(setScene(s.Server))
			state := func() []any {
				s.As("admin")
				return []any{s.Changes(""), s.MaxOffset("orders", 0), s.Committed("billing", "orders", 0), s.DescribeGroup("billing").Retries, s.DeadLetterBodies()}
			}
			if protocol == "Kafka" {
				s.ProduceRaw("orders", BatchOf([]string{"x"})) // or the viewer's fetch would be the first use, which marks the topic
			}
			before := state()
			// Each user goes through all the endpoints, so those who may change things come last.
			for _, user := range []string{anonymous, viewer, outsider, owner, "admin"} {
				if user == owner {
					Want(t, "the state after all that was refused", state(), before)
				}
				for _, d := range endpoints {
					refused, answer := d.call(s.As(user))
					if allowed := user == "admin" || slices.Contains(d.who, user); refused == allowed {
						t.Errorf("%s as %q: refused is %v: %.300s", d.name, user, refused, answer)
					}
					leaks := strings.Contains(answer, confidential) || !refused && (strings.Contains(answer, "orders") || strings.Contains(answer, "billing"))
					if leaks && (user == anonymous || user == outsider) && !strings.HasSuffix(d.name, "openapi.json") {
						t.Errorf("%s tells %q too much: %.300s", d.name, user, answer)
					}
					if strings.Contains(answer, PasswordOf("")) {
						t.Errorf("%s tells %q a password", d.name, user)
					}
				}
			}
		}
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			if protocol == "HTTP" {
				walk(t) // on real sockets: it asks for an execution trace, which the runtime cannot take in a bubble
			} else {
				Bubble(t, walk)
			}
		})
	}
}

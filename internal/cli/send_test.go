package cli_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/cli"
	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/testkit"
)

func (s site) receipt(line string) (r api.Receipt) {
	s.Helper()
	testkit.Must(s, json.Unmarshal([]byte(s.run(0, line+" -o json", "")), &r))
	return r
}

// produce sends records with franz-go's default partitioner, and fills in their partitions.
func (s site) produce(records ...*kgo.Record) {
	s.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(s.KafkaAddr), kgo.Dialer(s.Sim.DialContext))
	testkit.Must(s, err)
	defer client.Close()
	testkit.Must(s, client.ProduceSync(s.Context(), records...).FirstErr())
}

func (s site) exported(topic string) (messages []api.Message) {
	s.Helper()
	for line := range strings.Lines(s.run(0, "tail "+topic+" --from earliest --no-follow -o json", "")) {
		var m api.Message
		testkit.Must(s, json.Unmarshal([]byte(line), &m))
		messages = append(messages, m)
	}
	return messages
}

func TestTheKafkaPartitionerAgreesWithAKafkaProducer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := startTwoBrokers(t)
		for topic, flag := range map[string]string{"orders": " --partitioner kafka", "orders.v1": ""} {
			// After this growth, the partitions alternate between the brokers, unlike the queues of a route.
			s.run(0, "topic create "+topic+" --queues 2", "")
			s.produce(&kgo.Record{Topic: topic, Key: []byte("first")})
			s.run(0, "topic resize "+topic+" --queues 3", "")
			time.Sleep(time.Second)
			var records []*kgo.Record
			for i := range 24 {
				records = append(records, &kgo.Record{Topic: topic, Key: fmt.Append(nil, strings.Repeat("é", i%5), i*37)})
			}
			s.produce(records...)
			produced := map[string]api.Message{}
			for _, m := range s.exported(topic) {
				produced[*m.Key] = m
			}
			for _, r := range records {
				got, want := s.receipt("send "+topic+" x --key "+string(r.Key)+flag), produced[string(r.Key)]
				if got.Broker != want.Broker || got.Queue != want.Queue {
					t.Errorf("%s, key %s: sent to %s/%d, but franz-go chose %s/%d", topic, r.Key, got.Broker, got.Queue, want.Broker, want.Queue)
				}
			}
			other := map[string]string{"broker-a": "broker-b", "broker-b": "broker-a"}[produced["0"].Broker]
			s.run(3, "send "+topic+" x --key 0 --broker "+other+flag, "", "the key belongs to partition")
		}
	})
}

func TestTheRocketMQPartitionerAgreesWithJava(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startSite(t, node.Config{})
		for topic, flag := range map[string]string{"orders": "", "orders.v1": " --partitioner rocketmq"} {
			s.run(0, "topic create "+topic+" --queues 7", "")
			// The hash codes are 99162322, Integer.MIN_VALUE, and 1772899 for a pair of surrogates.
			for key, want := range map[string]int32{"hello": 99162322 % 7, "polygenelubricants": 2, "😀": 1772899 % 7} {
				if got := s.receipt("send " + topic + " x --key " + key + flag).Queue; got != want {
					t.Errorf("%s, key %s: got queue %d, want %d", topic, key, got, want)
				}
			}
		}
		s.run(1, "send orders x --partitioner kafka", "", "needs a --key")
		s.run(1, "send orders x --partitioner kafka --key k --queue 0", "", "nothing to pick")
	})
}

func TestWhatTailExportsSendLoads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startSite(t, node.Config{})
		for _, topic := range []string{"from.v1", "to.v1", "text"} {
			s.run(0, "topic create "+topic+" --queues 3", "")
		}
		s.run(0, "send from.v1 --key k --tag paid -H a=b -H a=c --file -", "\xff\x00\n")
		s.run(0, "send from.v1 --queue 2 --file -", "")
		s.produce(
			&kgo.Record{Topic: "from.v1", Key: []byte{0, 1, 2, 0xff}, Value: []byte("two\nlines"), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte{0xfe}}}},
			&kgo.Record{Topic: "from.v1", Key: []byte("tombstone")},
			&kgo.Record{Topic: "from.v1", Key: []byte{}, Value: []byte("an empty key")})
		export := s.run(0, "tail from.v1 --from earliest --no-follow -o json", "")
		s.run(0, "send to.v1 --input json --same-queues --file "+savedAs(t, "export.jsonl", export), "")
		contents := func(topic string) (all [][]any) {
			for _, m := range s.exported(topic) {
				all = append(all, []any{m.Queue, api.Bytes(m.Key, m.KeyBase64), m.Content})
			}
			return all
		}
		if got, want := contents("to.v1"), contents("from.v1"); len(want) != 5 || !reflect.DeepEqual(got, want) {
			t.Errorf("exported:\n%s\nloaded:\n%s", export, s.run(0, "tail to.v1 --from earliest --no-follow -o json", ""))
		}
		s.run(0, "send text", export, "add --input json")
	})
}

func TestABadExportedLineIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startOrders(t)
		const good = `{"body":"a","headers":[{"name":"DELAY","value":"3"}]}` + "\n\n"
		for line, cause := range map[string]string{
			`{"key":"k","storedAt":"2030-01-31T09:00:00Z"}`: `for a tombstone, write "body": null`,
			`{"bodyBase64":null}`:                           "neither body nor bodyBase64",
			`{"body":{"id":1}}`:                             "body is not a string",
			`{"body":"a","key":7}`:                          `"key" cannot be a JSON number`,
			`[{"body":"a"}]`:                                "jq -c '.[]'",
			"{\n\"body\":\"a\"\n}":                          "whole on one line",
			`{"body":"a","headers":[{"value":"v"}]}`:        "header 1 has no name",
			`{"body":"a","headers":[{"name":"n"}]}`:         `header "n" needs either a value`,
			`hello`:                                         "invalid character",
			`{"order":1}`:                                   `unknown field "order"`,
			`{"bodyBase64":"?"}`:                            "base64",
			`{"key":"k"}`:                                   "neither body nor bodyBase64",
			`{"body":"a"} {"body":"b"}`:                     "more after the message",
			`{"body":"a","bodyBase64":"YQ=="}`:              "both body and bodyBase64",
			`{"body":"a","compression":"lz4"}`:              "still compressed",
			"{\"body\":\"\xff\"}":                           "not UTF-8",
		} {
			s.run(4, "send orders --input json", line, "line 1: ", cause)
			s.run(4, "send orders --input json --file "+savedAs(t, "bad.jsonl", good+line), "", "line 3: ", cause, "Nothing was sent")
		}
		s.run(4, "send orders --input json --same-queues", `{"body":"a","queue":null}`, "line 1: it has no queue")
		s.run(4, "send orders --input json --same-queues", `{"body":"a","queue":"1"}`, `line 1: its queue is "1"`)
		s.run(1, "send orders --input json", " \n", "nothing was sent: the input is empty")
		s.run(0, "tail orders --no-follow", "", "There are no such messages")
		s.run(3, "send orders --input json", `{"body":"a","key":"\u0001"}`, "line 1: ", "the byte 1 or 2")
		s.run(1, "send orders --input json --key k", good, "come from each line")
	})
}

func TestALineThatAReadErrorCutsShortIsNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startOrders(t)
		in := io.MultiReader(strings.NewReader("pay 1000\npay 10"), iotest.ErrReader(errors.New("the disk failed")))
		var errs strings.Builder
		status := cli.Run(s.Context(), []string{"send", "orders", "--server", s.HTTPAddr}, cli.Streams{In: in, Out: io.Discard, Err: &errs})
		if sent := len(s.exported("orders")); sent != 1 || status != cli.ExitPartlySent {
			t.Errorf("it sent %d messages and exited with %d, want 1 and 7", sent, status)
		}
		testkit.WantError(t, errors.New(errs.String()), "line 2: the disk failed")
	})
}

func TestOnlyAnExplicitNullIsATombstone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startOrders(t)
		s.run(0, "send orders --input json --queue 0", `{"body":null}
{"body":""}
{"body":null,"bodyBase64":"YQ=="}`)
		var got [][]byte
		for _, m := range s.exported("orders") {
			got = append(got, api.Bytes(m.Body, m.BodyBase64))
		}
		if want := [][]byte{nil, {}, []byte("a")}; !reflect.DeepEqual(got, want) {
			t.Errorf("the bodies are %#v, want %#v", got, want)
		}
		s.run(0, "tail orders --from earliest --count 1 -o json", "", `"body":null`)
	})
}

func TestAnExportThatWindowsSavedIsLoaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startOrders(t)
		const text = "{\"body\":\"订单\"}\r\n \t\r\n"
		for _, saved := range []encoding.Encoding{unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
			content, err := saved.NewEncoder().String(text)
			testkit.Must(t, err)
			s.run(0, "send orders --input json --file "+savedAs(t, "export.jsonl", content), "")
		}
		if got := s.exported("orders"); len(got) != 2 || *got[0].Body != "订单" || *got[1].Body != "订单" {
			t.Errorf("it loaded %+v", got)
		}
	})
}

func TestFieldsThatACopyDoesNotTakeMayHaveAnyForm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startOrders(t)
		s.run(0, "send orders --input json", `{"queue":1.0,"offset":"7","storedAt":"2030-01-31 09:00:00+0800","producedAt":1896051600000,"body":"a"}`)
		if got := s.exported("orders"); len(got) != 1 || *got[0].Body != "a" {
			t.Errorf("it loaded %+v", got)
		}
	})
}

// A hook is an empty part of an input, which runs when the command reads that far.
type hook func()

func (h hook) Read([]byte) (int, error) {
	h()
	return 0, io.EOF
}

func TestASendThatFailsHalfwaySaysWhichLinesWereStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startOrders(t)
		s.run(7, "send orders --input json", `{"body":"a"}`+"\nb\n", "line 2: it is not a message", "Line 1 was stored. Nothing from line 2 on")
		s.run(7, "send orders --input json", "{\"body\":\"a\"}\n"+`{"body":"a","key":"\u0001"}`, "line 2: ", "Line 1 was stored")

		stop := hook(func() {
			s.Stop()
			synctest.Wait() // until the client has seen its connection close
		})
		in := io.MultiReader(strings.NewReader("a\n\nb\n"), stop, strings.NewReader("c\nd\n"))
		var errs strings.Builder
		status := cli.Run(s.Context(), []string{"send", "orders", "--server", s.HTTPAddr}, cli.Streams{In: in, Out: io.Discard, Err: &errs})
		if status != cli.ExitPartlySent {
			t.Errorf("it exited with %d, want 7", status)
		}
		testkit.WantError(t, errors.New(errs.String()), "line 4: no Gantry node answers", "Lines 1 to 3 were stored, as 2 messages. Nothing from line 4 on")
		s.run(5, "send orders", "c\nd\n", "line 1: no Gantry node answers")
	})
}

func TestALineWithNoAnswerMayHaveBeenStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		live := startOrders(t)
		listener, err := live.Sim.Client.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
		testkit.Must(t, err)
		var sends atomic.Int32
		gateway := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if r.Method == http.MethodPost && sends.Add(1) > 1 {
				http.Error(w, "the upstream server did not answer", http.StatusGatewayTimeout)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, "{}")
		})}}
		gateway.Start()
		defer gateway.Close()
		live.through(gateway.URL).run(7, "send orders", "a\nb\nc\n",
			"'gantry tail orders' shows which", "Line 1 was stored. Line 2 may have been stored, and no later line was.")
	})
}

package simnet_test

import (
	"io"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/testkit"
)

func (p pair) wantElapsed(began time.Time, want time.Duration) {
	p.Helper()
	if got := time.Since(began); got != want {
		p.Fatalf("it took %v, want %v", got, want)
	}
}

func (p pair) send(conn io.Writer, text string) {
	p.Helper()
	_, err := io.WriteString(conn, text)
	testkit.Must(p, err)
}

func TestADelayAddsToTheLatencyOfOneDirection(t *testing.T) {
	withPair(t, func(p pair) {
		p.net.SetLatency(time.Millisecond)
		p.net.Delay(clientIP, serverIP, time.Second)
		began := time.Now()
		p.send(p.client, "ping")
		p.send(p.server, "pong")
		testkit.Must(p, p.client.CloseWrite())
		p.wantRead(p.client, "pong")
		p.wantElapsed(began, time.Millisecond)
		p.wantRead(p.server, "ping")
		_, err := p.server.Read(make([]byte, 1))
		p.wantIs(err, io.EOF)
		p.wantElapsed(began, time.Second+time.Millisecond)
	})
}

func TestBytesStayInOrderWhenADelayEnds(t *testing.T) {
	withPair(t, func(p pair) {
		p.net.Delay(clientIP, serverIP, time.Second)
		p.send(p.client, "ab")
		p.net.Heal(clientIP, serverIP)
		p.send(p.client, "cd")
		p.wantRead(p.server, "abcd")
		time.Sleep(time.Minute)
		p.send(p.client, "ef")
		p.wantRead(p.server, "ef")
	})
}

func TestACutHoldsBackWhatIsUnderWay(t *testing.T) {
	withPair(t, func(p pair) {
		p.net.SetLatency(time.Second)
		began := time.Now()
		p.send(p.client, "late")
		p.net.Cut(clientIP, serverIP)
		time.AfterFunc(time.Minute, p.net.HealAll)
		p.wantRead(p.server, "late")
		p.wantElapsed(began, time.Minute+time.Second)
	})
}

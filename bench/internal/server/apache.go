package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gantrymq/gantry/bench/internal/load"
)

// Apache launches Apache RocketMQ: a name server and a broker, each in a JVM.
type Apache struct {
	HeapMiB  int      // the broker's
	Settings []string // key=value lines of broker.conf, which outrank brokerSettings

	script string
}

// brokerSettings are the departures from Apache's defaults. Each removes a way
// in which the broker would shed or slow the benchmark's load.
var brokerSettings = []string{
	// Queue a send rather than answer SYSTEM_BUSY when it has waited 200 ms, or
	// when an append has been held up by write-back for a second.
	"brokerFastFailureEnable=false",
	"osPageCacheBusyTimeOutMills=30000",
	// Give whole pulls of 32 even where it guesses that the backlog is on disk.
	"maxTransferCountOnMessageInDisk=32",
	"maxTransferBytesOnMessageInDisk=262144",
	// Two pulls' replies pass Netty's default mark of 64 KiB, at which the
	// broker stops reading from the connection and logs a warning.
	"writeBufferLowWaterMark=1048576",
	"writeBufferHighWaterMark=4194304",
}

// jvmFlags are the ones that Apache's start scripts give to both servers, GC
// logging aside.
const jvmFlags = "-server -XX:+UseG1GC -XX:G1HeapRegionSize=16m -XX:G1ReservePercent=25 " +
	"-XX:InitiatingHeapOccupancyPercent=30 -XX:SoftRefLRUPolicyMSPerMB=0 " +
	"-XX:-OmitStackTraceInFastThrow -XX:-UseLargePages"

var (
	apacheBanner    = regexp.MustCompile(`boot success`)
	apacheBrokerJar = regexp.MustCompile(`rocketmq-broker-([^/]+)\.jar`)
)

// Prepare implements [Launcher].
func (a *Apache) Prepare(ctx context.Context, root, _ string) (string, error) {
	a.script = filepath.Join(root, "interop", "apache", "run.sh")
	classPath, err := output(ctx, root, a.script, "resolve")
	if err != nil {
		return "", err
	}
	jar := apacheBrokerJar.FindStringSubmatch(classPath)
	if jar == nil {
		return "", fmt.Errorf("%s resolved no broker jar", a.script)
	}
	java, err := output(ctx, root, "java", "--version")
	java, _, _ = strings.Cut(java, "\n")
	about := []string{jar[1], java, fmt.Sprintf("%d MiB heap", a.HeapMiB)}
	return strings.Join(append(about, a.Settings...), ", "), err
}

// Launch implements [Launcher].
func (a *Apache) Launch(ctx context.Context, s *Server) error {
	namesrvPort, err := freePort()
	if err != nil {
		return err
	}
	// The name server is on no measured path, and holds a few routes.
	if _, err := a.boot(ctx, s, "namesrv", "-Xmx512m", namesrvPort); err != nil {
		return err
	}

	brokerPort, err := freePort()
	if err != nil {
		return err
	}
	s.Broker = "127.0.0.1:" + brokerPort
	memory := fmt.Sprintf("-Xms%dm -Xmx%[1]dm -XX:+AlwaysPreTouch -XX:MaxDirectMemorySize=15g", a.HeapMiB)
	flush := "flushDiskType=" + strings.ToUpper(string(s.Flush)) + "_FLUSH"
	args := slices.Concat([]string{namesrvPort, brokerPort, flush}, brokerSettings, a.Settings)
	broker, err := a.boot(ctx, s, "broker", memory, args...)
	if err != nil {
		return err
	}
	return broker.await(ctx, 10*time.Millisecond, func() error {
		return load.CheckRoute(ctx, "127.0.0.1:"+namesrvPort, "TBW102")
	})
}

// boot starts one of the two JVMs and waits until it says that it is up.
func (a *Apache) boot(ctx context.Context, s *Server, role, memoryFlags string, args ...string) (*process, error) {
	cmd := exec.Command(a.script, append([]string{role, filepath.Join(s.Dir, role)}, args...)...)
	cmd.Env = append(os.Environ(), "JAVA_OPTS="+jvmFlags+" "+memoryFlags)
	p, err := s.spawn(role, cmd)
	if err != nil {
		return nil, err
	}
	_, err = p.awaitOutput(ctx, 10*time.Millisecond, apacheBanner)
	return p, err
}

// freePort returns a loopback port that is free, as is the one two below it,
// where a broker opens its VIP port.
func freePort() (string, error) {
	for range 100 {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		port := ln.Addr().(*net.TCPAddr).Port
		vip, vipErr := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port-2))
		if vipErr == nil {
			return strconv.Itoa(port), errors.Join(ln.Close(), vip.Close())
		}
		if err := ln.Close(); err != nil {
			return "", err
		}
	}
	return "", errors.New("found no free pair of ports")
}

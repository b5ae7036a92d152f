package node

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

func TestTheLineThatSaysWhy(t *testing.T) {
	const noise = `{"level":"warn","msg":"slow","error":"not the cause"}` + "\n"
	for want, output := range map[string]string{
		"panic: page 7 is zero":             noise + "panic: page 7 is zero\n\ngoroutine 1 [running]:\nmain.main()\n\t/main.go:3 +0x1",
		"cannot open: no space left":        noise + `{"level":"fatal","msg":"cannot open","error":"no space left","stacktrace":"a\n\tb"}`,
		"failed to open: timeout":           "2027-01-01T00:00:00Z\tpanic\tbackend.go:1\tfailed to open\t{\"error\": \"timeout\"}\nmain.main",
		"Error: unknown flag: --bump":       "Error: unknown flag: --bump\nUsage:\n  etcdutl [flags]",
		"bad flags: too low (exit status)":  noise + `{"level":"warn","msg":"bad flags","error":"too low"}`,
		"sh: etcd: not found (exit status)": "sh: etcd: not found\n",
		"exit status":                       `{"level":"info","msg":"starting"}`,
	} {
		if got := lastWords(output, errors.New("exit status")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// dripping is a server that sends one byte every 20 s, three times, and then nothing.
type dripping struct{}

func (dripping) RoundTrip(req *http.Request) (*http.Response, error) {
	body, w := io.Pipe()
	context.AfterFunc(req.Context(), func() { w.CloseWithError(req.Context().Err()) })
	go func() {
		for range 3 {
			time.Sleep(20 * time.Second)
			_, _ = w.Write([]byte{1})
		}
	}()
	return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
}

func TestASlowDownloadGoesOnAndAStalledOneEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		err := download(t.Context(), &http.Client{Transport: dripping{}}, "http://127.0.0.1:1/", filepath.Join(t.TempDir(), "db"), func(int64) {})
		if took := time.Since(began); took != time.Minute+downloadPatience || err == nil || !strings.Contains(err.Error(), "nothing came") {
			t.Errorf("after %s: %v", took, err)
		}
	})
}

// replies is a server that gives each in turn. Zero is a body that breaks off.
type replies []int

func (r *replies) RoundTrip(*http.Request) (*http.Response, error) {
	status, body := (*r)[0], io.Reader(strings.NewReader("whole"))
	if *r = (*r)[1:]; status == 0 {
		status, body = http.StatusOK, io.MultiReader(strings.NewReader("a longer part"), iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	return &http.Response{StatusCode: status, Status: http.StatusText(status), Body: io.NopCloser(body)}, nil
}

func TestADownloadIsTriedAgainOnlyIfThatMayHelp(t *testing.T) {
	for want, server := range map[string]replies{
		"whole":               {0, 503, 200},
		"Service Unavailable": {503, 503, 503},
		"Forbidden":           {403},
	} {
		synctest.Test(t, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "db")
			err := download(t.Context(), &http.Client{Transport: &server}, "http://127.0.0.1:1/", file, func(int64) {})
			got, _ := os.ReadFile(file)
			if err != nil {
				got = []byte(strings.TrimPrefix(err.Error(), "cannot download the snapshot: "))
			}
			if string(got) != want || len(server) > 0 {
				t.Errorf("got %q, want %q; replies left: %v", got, want, server)
			}
		})
	}
}

package node

import (
	"crypto/sha256"
	"io"
	"net/http"
	"os"
	"syscall"
	"time"
)

// sendData streams the database as a snapshot, for a survivor whose etcd serves no client.
// etcd is held still meanwhile, so the copy is what a power cut would leave, which is whole.
func (n *node) sendData(w http.ResponseWriter, _ *http.Request) {
	n.copying.Lock()
	defer n.copying.Unlock()
	var etcd *os.Process
	n.update(func() { etcd = n.process })
	if etcd != nil && etcd.Signal(syscall.SIGSTOP) == nil {
		defer func() { _ = etcd.Signal(syscall.SIGCONT) }()
	}
	sendDatabase(w, database(n.data.path))
}

// sendSetAside streams the database that a Reset set aside. No etcd has it open, so none is held still.
func (n *node) sendSetAside(w http.ResponseWriter, r *http.Request) {
	folder, err := n.data.setAsideUnder(r.URL.Query().Get("token"))
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	case folder == "":
		http.Error(w, "no data was set aside under that token", http.StatusNotFound)
	default:
		sendDatabase(w, database(folder))
	}
}

// sendDatabase writes a file and then its checksum, which is all that a snapshot is.
func sendDatabase(w http.ResponseWriter, path string) {
	db, err := os.Open(path)
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	defer db.Close()
	hash := sha256.New()
	// A stream that breaks off has no checksum, and the function refuses it.
	if _, err := io.Copy(io.MultiWriter(impatient{w}, hash), db); err == nil {
		_, _ = w.Write(hash.Sum(nil))
	}
}

// impatient gives up on a reader that has gone, so that etcd is not held still until TCP notices.
type impatient struct{ w http.ResponseWriter }

func (i impatient) Write(p []byte) (int, error) {
	if err := http.NewResponseController(i.w).SetWriteDeadline(time.Now().Add(30 * time.Second)); err != nil {
		return 0, err
	}
	return i.w.Write(p)
}

//go:build long

package kubeadm

import (
	"errors"
	"io"
	"log"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"
)

const (
	manifests       = "/etc/kubernetes/manifests"
	kubeletConfig   = "/etc/kubernetes/kubelet.conf"
	bootstrapConfig = "/etc/kubernetes/bootstrap-kubelet.conf"
)

// object is as much of a Node or a Pod as kubeadm reads.
type object struct {
	APIVersion string   `json:"apiVersion" yaml:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   metadata `json:"metadata"`
	Spec       podSpec  `json:"spec,omitzero"`
}

type metadata struct {
	Name        string            `json:"name"`
	UID         string            `json:"uid,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Owners      []owner           `json:"ownerReferences,omitempty"`
}

type owner struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
	Controller bool   `json:"controller"`
}

type podSpec struct {
	NodeName   string `json:"nodeName"`
	Containers []struct {
		Name    string   `json:"name"`
		Image   string   `json:"image"`
		Command []string `json:"command"`
	} `json:"containers"`
}

// runKubelet does what kubeadm needs of a kubelet. It is healthy, runs the static pods' commands
// as plain processes, and creates the Node and the mirror pods. It never returns.
func runKubelet() {
	go func() {
		log.Fatal(http.ListenAndServe("127.0.0.1:10248", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "ok")
		})))
	}()
	started := map[string]bool{}
	for range time.Tick(200 * time.Millisecond) {
		for _, path := range must(filepath.Glob(manifests + "/*.yaml")) {
			if started[path] {
				continue
			}
			if pod, err := readPod(path); err == nil {
				started[path] = true
				go keepRunning(path)
				go mirror(pod)
			}
		}
	}
}

func readPod(path string) (pod object, err error) {
	text, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal(text, &pod)
	}
	if err == nil && len(pod.Spec.Containers) == 0 {
		err = errors.New("it is not written yet")
	}
	return pod, err
}

// keepRunning reads the manifest for each start, since a second attempt to join writes it anew.
func keepRunning(path string) {
	for ; ; time.Sleep(time.Second) {
		pod, err := readPod(path)
		if err != nil {
			continue
		}
		argv := pod.Spec.Containers[0].Command
		output := must(os.OpenFile(pod.Metadata.Name+".log", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600))
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Stdout, cmd.Stderr = output, output
		log.Printf("kubelet: %s ended: %v", pod.Metadata.Name, errors.Join(cmd.Run(), output.Close()))
	}
}

// mirror shows a static pod in the API. That is where a later join finds etcd's endpoints.
func mirror(pod object) {
	host := must(os.Hostname())
	annotations := map[string]string{"kubernetes.io/config.mirror": "stand-in"}
	maps.Copy(annotations, pod.Metadata.Annotations)
	pod.Metadata.Name, pod.Metadata.Annotations, pod.Spec.NodeName = pod.Metadata.Name+"-"+host, annotations, host
	for ; ; time.Sleep(time.Second) {
		api, node, err := register(host)
		if err != nil {
			continue
		}
		pod.Metadata.Owners = []owner{{APIVersion: "v1", Kind: "Node", Name: host, UID: node.Metadata.UID, Controller: true}}
		if _, err := api.create("/api/v1/namespaces/kube-system/pods", pod); err == nil {
			return
		}
	}
}

// register creates the Node. In place of a TLS bootstrap it keeps the credentials that kubeadm gave it for one.
func register(host string) (api *apiClient, node object, err error) {
	config, err := os.ReadFile(kubeletConfig)
	bootstraps := err != nil
	if bootstraps {
		config, err = os.ReadFile(bootstrapConfig)
	}
	if err == nil {
		api, err = newAPIClient(config)
	}
	if err != nil {
		return nil, node, err
	}
	node, err = api.create("/api/v1/nodes", object{APIVersion: "v1", Kind: "Node", Metadata: metadata{
		Name: host, Labels: map[string]string{"kubernetes.io/hostname": host},
	}})
	if err == nil && bootstraps {
		err = renameio.WriteFile(kubeletConfig, config, 0o600)
	}
	return api, node, err
}

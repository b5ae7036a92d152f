//go:build long

package kubeadm

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"go.yaml.in/yaml/v3"
)

// apiClient is the little of a Kubernetes client that the kubelet and the test need.
type apiClient struct {
	server string
	http   *http.Client
}

func newAPIClient(kubeconfig []byte) (*apiClient, error) {
	var config struct {
		Clusters []struct {
			Cluster struct {
				Server string
				CA     string `yaml:"certificate-authority-data"`
			}
		}
		Users []struct {
			User struct {
				Cert string `yaml:"client-certificate-data"`
				Key  string `yaml:"client-key-data"`
			}
		}
	}
	if err := yaml.Unmarshal(kubeconfig, &config); err != nil || len(config.Clusters) == 0 || len(config.Users) == 0 {
		return nil, errors.Join(errors.New("the kubeconfig is not whole"), err)
	}
	decode := func(text string) []byte {
		pem, _ := base64.StdEncoding.DecodeString(text) // a bad one fails as a certificate
		return pem
	}
	cluster, user, roots := config.Clusters[0].Cluster, config.Users[0].User, x509.NewCertPool()
	roots.AppendCertsFromPEM(decode(cluster.CA))
	cert, err := tls.X509KeyPair(decode(user.Cert), decode(user.Key))
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{cert}}}
	return &apiClient{cluster.Server, &http.Client{Transport: transport, Timeout: 10 * time.Second}}, err
}

var errExists = errors.New("it exists already")

// create returns the object as it is stored, also if it was there before.
func (a *apiClient) create(collection string, o object) (object, error) {
	stored, err := readObject(a.http.Post(a.server+collection, "application/json", bytes.NewReader(must(json.Marshal(o)))))
	if errors.Is(err, errExists) {
		return a.get(collection + "/" + o.Metadata.Name)
	}
	return stored, err
}

func (a *apiClient) get(path string) (object, error) {
	return readObject(a.http.Get(a.server + path))
}

func readObject(resp *http.Response, err error) (o object, _ error) {
	if err != nil {
		return o, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return o, err
	case resp.StatusCode == http.StatusConflict:
		return o, errExists
	case resp.StatusCode/100 != 2:
		return o, fmt.Errorf("%s: %s", resp.Status, body)
	}
	err = json.Unmarshal(body, &o)
	return o, err
}

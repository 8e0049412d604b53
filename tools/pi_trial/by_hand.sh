# shellcheck shell=bash
# The commands of the first release's guide. Its prompts are answered, and pip gets more room than /tmp has.
apt-get -qq update
DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends python3-venv python3-dev g++ libportaudio2 mosquitto
python3 -m venv /opt/edge-osr
TMPDIR=/var/tmp /opt/edge-osr/bin/pip install --quiet .
ln -s /opt/edge-osr/bin/edge-osr /usr/local/bin/

cp firmware_configs/mosquitto.conf /etc/mosquitto/conf.d/edge-osr.conf
install -o mosquitto -m 600 firmware_configs/mosquitto.acl /etc/mosquitto/edge-osr.acl
printf 'barn:trial-1\nviewer:trial-2\n' >/etc/mosquitto/edge-osr.passwords
mosquitto_passwd -U /etc/mosquitto/edge-osr.passwords
chown mosquitto: /etc/mosquitto/edge-osr.passwords
systemctl restart mosquitto

useradd --system --user-group --no-create-home --shell /usr/sbin/nologin edge-osr
install -D -m 644 firmware_configs/pi-camera.toml /etc/edge-osr/monitor.toml
install -m 644 site.osr site.previews /etc/edge-osr/
install -m 600 firmware_configs/edge-osr.env /etc/edge-osr/
sed -i 's/^EDGE_OSR_MQTT_PASSWORD=/&trial-1/' /etc/edge-osr/edge-osr.env
echo 'viewer trial-2' >/etc/edge-osr/broker-logins # Where the trial looks for it.
cp firmware_configs/edge-osr.service /etc/systemd/system/
systemctl enable --now edge-osr

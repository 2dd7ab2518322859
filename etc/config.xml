<!--
    A single server on loopback, with its data in ./clickhouse-data:

        clickhouse server -C etc/config.xml

    Put changes in etc/config.d/*.xml. Give the default user a password before listening on any other address.
-->
<clickhouse>
    <listen_host>127.0.0.1</listen_host>
    <http_port>8123</http_port>
    <tcp_port>9000</tcp_port>
    <path>./clickhouse-data/</path>

    <logger>
        <level>warning</level>
        <console>true</console>
    </logger>
    <send_crash_reports>
        <enabled>false</enabled>
    </send_crash_reports>
    <core_dump>
        <size_limit>0</size_limit>
    </core_dump>
    <!-- Locking the 864 MB engine into memory needs a privilege that ordinary users lack. -->
    <mlock_executable>false</mlock_executable>

    <users>
        <default>
            <password/>
            <networks>
                <ip>127.0.0.1</ip>
            </networks>
            <profile>default</profile>
            <quota>default</quota>
        </default>
    </users>
    <profiles>
        <default/>
    </profiles>
    <quotas>
        <default/>
    </quotas>
</clickhouse>

<!-- The user behind Grafana's data source, for ClickHouse's users.d. Whoever can open Grafana can run any SQL as it. -->
<clickhouse>
    <profiles>
        <grafana>
            <!-- 2 forbids writes but, unlike 1, lets the plugin send settings such as max_execution_time and limit. -->
            <readonly>2</readonly>
            <allow_ddl>0</allow_ddl>
            <max_execution_time>60</max_execution_time>
            <max_memory_usage>2000000000</max_memory_usage>
            <!-- The minimum is there because 0 means no limit. -->
            <constraints>
                <max_execution_time><min>1</min><max>120</max></max_execution_time>
                <max_memory_usage><min>1</min><max>2000000000</max></max_memory_usage>
            </constraints>
        </grafana>
    </profiles>
    <users>
        <grafana>
            <password from_env="WHORL_GRAFANA_CLICKHOUSE_PASSWORD"/>
            <networks><ip>::/0</ip></networks>
            <profile>grafana</profile>
            <grants><query>GRANT SELECT ON whorl.*</query></grants>
        </grafana>
    </users>
</clickhouse>

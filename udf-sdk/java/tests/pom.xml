<?xml version="1.0" encoding="UTF-8"?>
<!-- Compiles all Java code with warnings as errors, and runs the unit tests. See check. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>wasmill</groupId>
    <artifactId>wasmill-udf-java</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>wasmill-udf-tests</artifactId>

  <properties>
    <root>${project.basedir}/../../..</root>
    <wasmill.sdk>${project.basedir}/..</wasmill.sdk>
    <wasmill.target>${root}/target/java-sdk</wasmill.target>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.11.4</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.fasterxml.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <version>2.18.2</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <testSourceDirectory>unit</testSourceDirectory>
    <plugins>
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>build-helper-maven-plugin</artifactId>
        <executions>
          <execution>
            <id>guests</id>
            <goals>
              <goal>add-test-source</goal>
            </goals>
            <configuration>
              <sources>
                <source>module/java</source>
                <source>${root}/examples-wasm/events/java/src/main/java</source>
                <source>${root}/examples-wasm/wordcount/java/src/main/java</source>
                <source>${root}/examples-wasm/wordcount/java/src/test/java</source>
                <source>${root}/tests/conformance/java/src/main/java</source>
              </sources>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <configuration>
          <proc>none</proc>
          <compilerArgs>
            <!-- The exception is about the annotations in TeaVM's own jars. -->
            <arg>-Xlint:all,-classfile</arg>
            <arg>-Xdoclint:all,-missing</arg>
            <arg>-Werror</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <argLine>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC</argLine>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>

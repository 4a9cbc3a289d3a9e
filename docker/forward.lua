-- Forwards what Orthanc receives to the node, which skips all but intraoral radiographs.

local failed = {}

function OnStoredInstance(instanceId, tags, metadata, origin)
  if origin.RemoteAet ~= 'DICOMNODE' then
    -- As a job: SendToModality would drop the image if the node is away.
    local order = { Resources = { instanceId }, Synchronous = false }
    RestApiPost('/modalities/dicomnode/store', DumpJson(order, true))
  end
end

function OnJobFailure(jobId)
  table.insert(failed, jobId)
end

local function resubmit()
  local waiting = failed
  failed = {}
  for _, jobId in ipairs(waiting) do
    RestApiPost('/jobs/' .. jobId .. '/resubmit', '')
  end
end

-- This Orthanc has no timer for scripts, so these two occasions must do.
OnJobSuccess = resubmit
OnStableStudy = resubmit
